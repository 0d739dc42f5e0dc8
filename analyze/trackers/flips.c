/* Flips: each one is a row. This also tells the model's part when time passes and the run ends. */
#include "analyze/trackers/tracker.h"
#include "format/gpu/display.h"

struct flip_tracker {
	struct run *run;
};

static int on_flip(void *context, const struct flip_fact *flip, struct error *err)
{
	const struct run *run = context;

	return ROW_PUT(run->sink, err, flips, .ts_ns = value_integer(flip->ts_ns),
		       .device = value_text(flip->device), .crtc = value_known(flip->crtc),
		       .seq = value_known(flip->seq), .pid = value_known(flip->pid));
}

/* It stays even if no rows are wanted, since a later tracker may subscribe to flips. */
static int flip_tracker_init(void *tracker, struct run *run, struct error *err)
{
	struct flip_tracker *t = tracker;

	t->run = run;
	if (!run_wants(run, TABLE_BIT(TABLE_FLIPS)))
		return 1;
	return SUBSCRIBE(&run->facts.flips, on_flip, run, err) < 0 ? -1 : 1;
}

static int flip_tracker_record(void *tracker, const struct record *record, struct error *err)
{
	struct flip_tracker *t = tracker;

	if (record->type != RECORD_INFO || !bytes_is(record->pair.key, INFO_DISPLAY_DEVICE) ||
	    record->pair.value.size > MAX_NAME_SIZE)
		return 0;
	return run_intern_optional(t->run, record->pair.value, &t->run->flips.device, err);
}

static int flip_tracker_tick(void *tracker, int64_t now_ns, struct error *err)
{
	struct flip_tracker *t = tracker;

	return flips_advance(t->run, now_ns, err);
}

static int flip_tracker_finish(void *tracker, struct error *err)
{
	struct flip_tracker *t = tracker;

	return flips_finish(t->run, err);
}

const struct tracker_type flips_tracker = {
	.size = sizeof(struct flip_tracker),
	.init = flip_tracker_init,
	.record = flip_tracker_record,
	.tick = flip_tracker_tick,
	.finish = flip_tracker_finish,
};
