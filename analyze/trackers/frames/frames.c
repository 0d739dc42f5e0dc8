/* The frame tracker. It connects the steps that frame.h lists. */
#include "analyze/trackers/frames/diagnosis.h"
#include "analyze/trackers/frames/imported.h"
#include "analyze/trackers/frames/work.h"
#include "analyze/trackers/tracker.h"

/* Those that need the critical path. */
#define PATH_TABLES                                                                              \
	(TABLE_BIT(TABLE_FRAMES) | TABLE_BIT(TABLE_FRAME_CAUSES) | TABLE_BIT(TABLE_FRAME_PATH) | \
	 TABLE_BIT(TABLE_FRAME_BOUNDS) | TABLE_BIT(TABLE_LATE_FUNCTIONS))

struct frames {
	struct run *run;
	struct sweep sweep;
	struct watch watch;
	struct boundaries boundaries;
	struct imported imported;
	struct frame_store store;
	struct archive archive;
	const char *clock_device;
	bool several_clocks;
};

/* With several GPUs it is not known whose clock matters, so from the second on there is none. */
static int take_clock(struct frames *f, const struct record *record, struct error *err)
{
	const char *device = run_intern(f->run, record->sensor.device, err);
	if (!device)
		return -1;
	f->several_clocks |= f->clock_device && f->clock_device != device;
	f->clock_device = device;

	bool known = record->sensor.valid && record->sensor.value >= 0 && !f->several_clocks;
	return sweep_add(&f->sweep,
			 (struct moment){ record->ts_ns, .kind = EDGE_CLOCK,
					  .value = known ? record->sensor.value : UNKNOWN },
			 err);
}

static int frames_record(void *tracker, const struct record *record, struct error *err)
{
	struct frames *f = tracker;

	if (record->type == RECORD_THREAD && watch_find(&f->watch, record->thread.tid))
		return archive_add_poll(&f->archive, record->ts_ns, &record->thread, err);
	if (imported_take(&f->imported, &f->sweep, record, err) < 0)
		return -1;
	if (record->type != RECORD_SENSOR)
		return 0;
	if (record->sensor.valid && bytes_is(record->sensor.name, "throttled"))
		return archive_add_throttling(&f->archive, record->ts_ns, record->sensor.value,
					      err);
	return bytes_is(record->sensor.name, "gpu_clock") ? take_clock(f, record, err) : 0;
}

static int frames_tick(void *tracker, int64_t now_ns, struct error *err)
{
	struct frames *f = tracker;

	return swapchains_settle(&f->boundaries.swapchains, now_ns, err);
}

static int frames_finish(void *tracker, struct error *err)
{
	struct frames *f = tracker;

	if (swapchains_finish(&f->boundaries.swapchains, err) < 0 ||
	    imported_finish(&f->imported, f->run, err) < 0 ||
	    reorder_flush(&f->run->reorder, err) < 0)
		return -1;
	if (f->sweep.late_boundaries &&
	    run_note(
		    f->run, err, NOTE_LIMIT,
		    "%lld boundaries of frames came too late to be put in order, so the frames around them have wrong durations",
		    (long long)f->sweep.late_boundaries) < 0)
		return -1;
	return diagnose(&f->store, &f->boundaries, &f->archive, err);
}

static void frames_deinit(void *tracker)
{
	struct frames *f = tracker;

	boundaries_deinit(&f->boundaries);
	imported_deinit(&f->imported);
	watch_deinit(&f->watch);
	sweep_deinit(&f->sweep);
	frame_store_deinit(&f->store);
	archive_deinit(&f->archive);
}

static int frames_init(void *tracker, struct run *run, struct error *err)
{
	struct frames *f = tracker;

	f->run = run;
	if (!run_wants(run, PATH_TABLES | TABLE_BIT(TABLE_FRAME_RULES) | TABLE_BIT(TABLE_METRICS)))
		return 0;
	archive_init(&f->archive, run, &f->sweep.may_have_frames);
	if (sweep_init(&f->sweep, run, frame_store_add, &f->store, err) < 0 ||
	    watch_init(&f->watch, &f->sweep, err) < 0 ||
	    boundaries_init(&f->boundaries, &f->watch, err) < 0 ||
	    (run_wants(run, PATH_TABLES) && archive_subscribe(&f->archive, err) < 0) ||
	    work_subscribe(&f->boundaries, err) < 0)
		return -1;
	return 1;
}

const struct tracker_type frames_tracker = {
	.size = sizeof(struct frames),
	.init = frames_init,
	.record = frames_record,
	.tick = frames_tick,
	.finish = frames_finish,
	.deinit = frames_deinit,
};
