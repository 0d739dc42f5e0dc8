/* Judges frames, in three passes: whose they are, what is usual, and then each against that. */
#include "analyze/trackers/frames/diagnosis.h"

#include <errno.h>

#include "analyze/base/temporary.h"
#include "analyze/trackers/frames/sweep.h"
#include "analyze/trackers/frames/totals.h"
#include "format/base/file.h"

#define MEMORY_BYTES (4 << 20)
#define MAX_FRAMES_IN_MEMORY 4096
#define JITTER_PERCENT 10
#define CLOCK_DROP 0.1
/* Between vblanks, a process has frames if it shows something new this often, and this many. */
#define MAX_PERIODS_PER_FRAME 3
#define MIN_VBLANK_FRAMES 10

/* What is usual of a frame: the time of each cause, and these. */
enum {
	USUAL_DURATION = CAUSE_COUNT,
	USUAL_CLOCK,
	USUAL_COUNT,
};

/* The processes of one name. */
struct group {
	const char *process;
	bool has_jobs;
	int64_t frames;
	double total_ns;
	struct distribution on_time[USUAL_COUNT];
	int64_t usual[USUAL_COUNT];
	int64_t high[USUAL_COUNT]; /* the 95th percentile of those on time */
	struct totals totals;
};

struct late_frames {
	const char *process, *culprit;
	enum cause cause;
	int64_t frames, clock_drops, worst_start_ns, worst_ns;
};

struct judgement {
	struct diagnosis *v;
	bool by_marker;
	unsigned series; /* a bit for each that is in use */
	int64_t crtc, refresh_ns, budget_ns;
	int64_t suspect_frames;
	int64_t disordered_frames;
	int64_t frame_id;
	struct totals totals;
	struct map late; /* of struct late_frames */
};

void diagnosis_init(struct diagnosis *v, struct run *run)
{
	*v = (struct diagnosis){ .run = run };
	distribution_pool_init(&v->pool, MEMORY_BYTES);
}

void diagnosis_deinit(struct diagnosis *v)
{
	struct group *group;

	map_for_each(&v->groups, group) {
		for (size_t i = 0; i < USUAL_COUNT; i++)
			distribution_deinit(&group->on_time[i]);
		totals_deinit(&group->totals);
	}
	map_deinit_free(&v->groups);
	for (size_t i = 0; i < v->display_count; i++)
		distribution_deinit(&v->displays[i].periods);
	distribution_pool_deinit(&v->pool);
	free(v->frames.items);
	if (v->file)
		fclose(v->file);
}

static int spill(struct diagnosis *v, struct error *err)
{
	AUTO_CLOSE int fd = v->file ? -1 : file_create_temporary(err);

	if (!v->file && fd < 0)
		return -1;
	if (!v->file && (v->file = fdopen(fd, "w+")))
		take_fd(&fd);
	if (!v->file ||
	    fwrite(v->frames.items, sizeof(struct frame), v->frames.count, v->file) <
		    v->frames.count ||
	    fflush(v->file) != 0)
		return temporary_cannot_write(errno, err);
	v->frames.count = 0;
	return 0;
}

int diagnosis_add(void *diagnosis, const struct frame *frame, struct error *err)
{
	struct diagnosis *v = diagnosis;
	struct frame *slot = ARRAY_PUSH(&v->frames, err);

	if (!slot)
		return -1;
	*slot = *frame;
	return v->frames.count < MAX_FRAMES_IN_MEMORY ? 0 : spill(v, err);
}

typedef int frame_visitor(struct judgement *j, struct group *group, struct frame *frame,
			  struct error *err);

static int visit(struct judgement *j, frame_visitor *visitor, struct frame frame, struct error *err)
{
	if (!(j->series >> frame.series & 1))
		return 0;
	frame.unsure |= sweep_missed_edge(&frame);

	struct group *group = map_obtain(&j->v->groups, hash_bytes(bytes_of(frame.process), 0),
					 sizeof(*group), err);
	return group ? visitor(j, group, &frame, err) : -1;
}

static int visit_all(struct judgement *j, frame_visitor *visitor, struct error *err)
{
	FILE *file = j->v->file;
	struct frame frame;

	if (file && fseek(file, 0, SEEK_SET) < 0)
		return error_errno(err, errno, "cannot read frames back");
	while (file && fread(&frame, sizeof(frame), 1, file) == 1)
		if (visit(j, visitor, frame, err) < 0)
			return -1;
	if (file && ferror(file))
		return error_errno(err, errno, "cannot read frames back");
	for (size_t i = 0; i < j->v->frames.count; i++)
		if (visit(j, visitor, j->v->frames.items[i], err) < 0)
			return -1;
	return 0;
}

static int count_frame(struct judgement *j, struct group *group, struct frame *frame,
		       struct error *err)
{
	(void)j, (void)err;
	group->process = frame->process;
	if (frame->is_pause)
		return 0;
	group->has_jobs |= frame->parts_ns[PART_GPU] || frame->parts_ns[PART_QUEUE];
	group->frames++;
	group->total_ns += (double)frame->duration_ns;
	return 0;
}

static bool draws_frames(const struct judgement *j, const struct group *group)
{
	return j->by_marker || (group->frames >= MIN_VBLANK_FRAMES &&
				group->total_ns <= (double)group->frames * MAX_PERIODS_PER_FRAME *
							   (double)j->refresh_ns);
}

/* Without jobs there is no telling whether a thread that does not run has work to do. */
static void settle_parts(const struct group *group, struct frame *frame, int64_t ret[USUAL_COUNT])
{
	int64_t *parts = frame->parts_ns;

	if (!group->has_jobs) {
		parts[PART_IDLE] += parts[PART_CPU_ASLEEP] + parts[PART_CPU_UNKNOWN];
		parts[PART_CPU_ASLEEP] = parts[PART_CPU_UNKNOWN] = 0;
	}
	ret[CAUSE_CPU] = parts[PART_CPU_RUNNING] + parts[PART_CPU_ASLEEP] + parts[PART_CPU_UNKNOWN];
	ret[CAUSE_CPU_CONTENTION] = parts[PART_CPU_WAITING];
	ret[CAUSE_GPU] = parts[PART_GPU];
	ret[CAUSE_GPU_CONTENTION] = parts[PART_GPU_CONTENTION];
	ret[CAUSE_DEPENDENCY] = parts[PART_DEPENDENCY];
	ret[CAUSE_UNKNOWN] = parts[PART_QUEUE];
	ret[USUAL_DURATION] = frame->duration_ns;
	ret[USUAL_CLOCK] = frame->gpu_clock_hz;
}

static bool is_late(const struct judgement *j, const struct frame *frame)
{
	/* At a fixed rate, a frame that made the next vblank is on time, however late that came. */
	if (frame->vblanks == 1 && !j->v->run->options->frames.budget_ns)
		return false;
	return !frame->suspect && j->budget_ns != UNKNOWN && frame->duration_ns > j->budget_ns;
}

static int measure_frame(struct judgement *j, struct group *group, struct frame *frame,
			 struct error *err)
{
	struct totals *both[] = { &group->totals, &j->totals };
	int64_t values[USUAL_COUNT];

	if (frame->suspect || frame->is_pause || !draws_frames(j, group))
		return 0;
	settle_parts(group, frame, values);
	for (size_t i = 0; i < ARRAY_SIZE(both); i++)
		if (totals_add(both[i], &j->v->pool, frame, values, is_late(j, frame), err) < 0)
			return -1;
	for (size_t i = 0; i < USUAL_COUNT && !is_late(j, frame) && !frame->unsure; i++)
		if (distribution_add(&group->on_time[i], &j->v->pool, values[i], err) < 0)
			return -1;
	return 0;
}

static int summarize(const struct diagnosis *v, const struct distribution *d,
		     struct distribution_summary *ret, struct error *err)
{
	return distribution_summarize(&d, 1, &v->pool, ret, err);
}

/* The usual frame is the median of those on time. If none was, every part counts from nothing. */
static int find_usual(struct judgement *j, struct error *err)
{
	struct distribution_summary summary;
	struct group *group;

	map_for_each(&j->v->groups, group) {
		for (size_t i = 0; i < USUAL_COUNT; i++) {
			if (summarize(j->v, &group->on_time[i], &summary, err) < 0)
				return -1;
			group->usual[i] = summary.count ? summary.p50 : 0;
			group->high[i] = summary.count ? summary.p95 : 0;
		}
		if (totals_summarize(&group->totals, &j->v->pool, err) < 0)
			return -1;
	}
	return totals_summarize(&j->totals, &j->v->pool, err);
}

/*
 * A little more work can cost a whole refresh period, so the growth need not cover the delay. But
 * it must then be out of the ordinary, and the frame cannot have idled for longer than that period.
 */
static bool explains_delay(const struct judgement *j, const struct group *group, enum cause cause,
			   const int64_t values[USUAL_COUNT])
{
	const int64_t *usual = group->usual;
	int64_t growth_ns = values[cause] - usual[cause];
	int64_t delay_ns = values[USUAL_DURATION] - usual[USUAL_DURATION];

	if (growth_ns > delay_ns / 2)
		return growth_ns > 0;

	int64_t idle_ns = values[USUAL_DURATION];
	for (enum cause each = 0; each < CAUSE_COUNT; each++)
		idle_ns -= values[each];
	return growth_ns > j->budget_ns / 10 && values[cause] > group->high[cause] &&
	       idle_ns <= MAX(j->budget_ns, growth_ns);
}

/*
 * Vblanks do not tell when a frame's work began. Unless the process mostly keeps up with the
 * display, a time in which it was not seen to run may be one in which it had nothing to draw.
 */
static bool may_have_rested(const struct judgement *j, const struct group *group,
			    const struct frame *frame, const int64_t values[USUAL_COUNT])
{
	return !j->by_marker && group->totals.late >= group->totals.summary.count / 2 &&
	       frame->parts_ns[PART_CPU_RUNNING] < values[CAUSE_CPU] / 2;
}

static enum cause find_cause(const struct judgement *j, const struct group *group,
			     const struct frame *frame, const int64_t values[USUAL_COUNT])
{
	const int64_t *usual = group->usual;
	enum cause most = 0;

	for (enum cause cause = 1; cause < CAUSE_COUNT; cause++)
		if (values[cause] - usual[cause] > values[most] - usual[most])
			most = cause;
	if (most == CAUSE_CPU && may_have_rested(j, group, frame, values))
		return CAUSE_UNKNOWN;
	return explains_delay(j, group, most, values) ? most : CAUSE_UNKNOWN;
}

struct verdict {
	enum cause cause;
	const char *culprit;
};

static struct verdict judge(const struct judgement *j, const struct group *group,
			    const struct frame *frame, const int64_t values[USUAL_COUNT])
{
	enum cause cause = find_cause(j, group, frame, values);
	int64_t other[USUAL_COUNT];

	switch (cause) {
	case CAUSE_CPU_CONTENTION:
		return (struct verdict){ cause, frame->culprits[PART_CPU_WAITING] };
	case CAUSE_GPU_CONTENTION:
		return (struct verdict){ cause, frame->culprits[PART_GPU_CONTENTION] };
	case CAUSE_DEPENDENCY:
		return (struct verdict){ cause, frame->culprits[PART_DEPENDENCY] };
	case CAUSE_GPU:
		/* It must still be the cause if another process took all that it can have taken. */
		memcpy(other, values, sizeof(other));
		other[CAUSE_GPU] -= frame->shared_ns;
		other[CAUSE_GPU_CONTENTION] += frame->shared_ns;
		if (find_cause(j, group, frame, other) != CAUSE_GPU)
			return (struct verdict){ CAUSE_UNKNOWN, frame->culprits[PART_GPU] };
		return (struct verdict){ cause, NULL };
	default:
		return (struct verdict){ cause, NULL };
	}
}

static int add_late(struct judgement *j, const struct frame *frame, enum cause cause,
		    const char *culprit, bool clock_dropped, struct error *err)
{
	uint64_t key = hash_bytes(bytes_of(culprit), hash_bytes(bytes_of(frame->process), cause));
	struct late_frames *late = map_obtain(&j->late, key, sizeof(*late), err);

	if (!late)
		return -1;
	late->process = frame->process;
	late->cause = cause;
	late->culprit = culprit;
	late->frames++;
	late->clock_drops += clock_dropped;
	if (frame->duration_ns > late->worst_ns) {
		late->worst_ns = frame->duration_ns;
		late->worst_start_ns = frame->start_ns;
	}
	return 0;
}

/* What began before the window is no part of the run's figures, so it is not missing from them. */
static int rank_or_leave_out(struct judgement *j, struct totals *totals, const struct frame *frame,
			     struct error *err)
{
	if (!frame->suspect && !frame->is_pause)
		totals_rank(totals, frame);
	else if (frame->start_ns >= j->v->run->losses.window_from_ns)
		return totals_leave_out(totals, &j->v->pool, frame, j->budget_ns, err);
	return 0;
}

static struct value value_if(bool known, int64_t value)
{
	return known ? value_integer(value) : VALUE_NONE;
}

static int put_frame(struct judgement *j, struct group *group, struct frame *frame,
		     struct error *err)
{
	const int64_t *parts = frame->parts_ns;
	int64_t values[USUAL_COUNT], usual_hz = group->usual[USUAL_CLOCK];

	if (!draws_frames(j, group))
		return 0;
	settle_parts(group, frame, values);
	if (rank_or_leave_out(j, &group->totals, frame, err) < 0 ||
	    rank_or_leave_out(j, &j->totals, frame, err) < 0)
		return -1;
	if (frame->is_pause)
		return 0;

	bool late = is_late(j, frame), split = !frame->suspect && !frame->unsure;
	bool sched = split && frame->has_sched, gpu = split && group->has_jobs;
	struct verdict verdict = late && split ? judge(j, group, frame, values)
					       : (struct verdict){ CAUSE_UNKNOWN, NULL };
	double drop = frame->gpu_clock_hz == UNKNOWN || !usual_hz
			      ? 0
			      : 1 - (double)frame->gpu_clock_hz / (double)usual_hz;

	j->frame_id++;
	j->suspect_frames += frame->suspect;
	j->disordered_frames += !frame->suspect && sweep_missed_edge(frame);
	if (late && add_late(j, frame, verdict.cause, verdict.culprit, drop >= CLOCK_DROP, err) < 0)
		return -1;
	return ROW_PUT(
		j->v->run->sink, err, frames, .frame_id = value_integer(j->frame_id),
		.pid = value_known(frame->pid), .process = value_text(frame->process),
		.start_ns = value_integer(frame->start_ns),
		.duration_ns = value_integer(frame->duration_ns),
		.budget_ns = value_known(j->budget_ns),
		.late = value_if(!frame->suspect && j->budget_ns != UNKNOWN, late),
		.cause = value_text(late ? frame_cause_name(verdict.cause) : NULL),
		.culprit = value_text(verdict.culprit), .suspect = value_integer(frame->suspect),
		.cpu_ns = value_if(gpu || sched, values[CAUSE_CPU] + parts[PART_CPU_WAITING]),
		.cpu_running_ns = value_if(sched, parts[PART_CPU_RUNNING]),
		.cpu_waiting_ns = value_if(sched, parts[PART_CPU_WAITING]),
		.cpu_asleep_ns = value_if(sched && gpu, parts[PART_CPU_ASLEEP]),
		.gpu_ns = value_if(gpu, parts[PART_GPU]),
		.gpu_contention_ns = value_if(gpu, parts[PART_GPU_CONTENTION]),
		.dependency_ns =
			value_if(gpu && j->v->run->facts.has_dependencies, parts[PART_DEPENDENCY]),
		.queue_ns = value_if(gpu, parts[PART_QUEUE]),
		.idle_ns = value_if(gpu, parts[PART_IDLE]),
		.gpu_clock_hz = value_known(frame->gpu_clock_hz),
		.gpu_clock_drop = drop >= CLOCK_DROP ? value_real(drop) : VALUE_NONE);
}

static int put_metrics(const struct judgement *j, const struct totals *totals, struct scope scope,
		       struct error *err)
{
	return totals_put(totals, &j->v->pool, j->v->run, scope, j->budget_ns != UNKNOWN, err);
}

static int put_summaries(const struct judgement *j, struct error *err)
{
	struct run *run = j->v->run;
	const struct frame_options *options = &run->options->frames;
	const struct late_frames *late;
	const struct group *group;
	const char *marker;

	if (j->disordered_frames &&
	    run_note(
		    run, err, NOTE_LIMIT,
		    "%lld frames have no parts and no cause, because a job or a wait in them lasted through too many other events",
		    (long long)j->disordered_frames) < 0)
		return -1;
	map_for_each(&j->v->groups, group)
		if (group->process &&
		    put_metrics(j, &group->totals, (struct scope){ .process = group->process },
				err) < 0)
			return -1;
	map_for_each(&j->late, late)
		if (ROW_PUT(run->sink, err, frame_causes, .process = value_text(late->process),
			    .cause = value_text(frame_cause_name(late->cause)),
			    .culprit = value_text(late->culprit),
			    .frames = value_integer(late->frames),
			    .clock_drops = value_integer(late->clock_drops),
			    .worst_start_ns = value_integer(late->worst_start_ns),
			    .worst_ns = value_integer(late->worst_ns)) < 0)
			return -1;
	if (put_metrics(j, &j->totals, SCOPE_RUN, err) < 0 ||
	    (j->frame_id && run_metric(run, "frame.suspect", SCOPE_RUN, (double)j->suspect_frames,
				       "count", err) < 0) ||
	    run_intern_optional(run, bytes_of(options->marker), &marker, err) < 0)
		return -1;
	return ROW_PUT(run->sink, err, frame_rules,
		       .boundary = value_text(j->by_marker ? "marker" : "vblank"),
		       .marker = value_text(marker), .crtc = value_known(j->crtc),
		       .refresh_ns = value_known(j->refresh_ns),
		       .budget_ns = value_known(j->budget_ns),
		       .budget_from = value_text(options->budget_ns	   ? "option"
						 : j->budget_ns != UNKNOWN ? "refresh"
									   : NULL));
}

/*
 * When a display's count leaps, as it can when its mode is set, the rest looks like another
 * display. So the series of the same CRTC that never ran beside @chosen or each other go with it.
 */
static unsigned series_of(const struct diagnosis *v, const struct display_series *chosen)
{
	unsigned series = 1U << (chosen - v->displays);

	for (size_t i = 0; i < v->display_count; i++) {
		const struct display_series *other = &v->displays[i];
		bool apart = other->crtc == chosen->crtc;

		for (size_t k = 0; k < v->display_count; k++)
			apart &= !(series >> k & 1) ||
				 other->seen.to_ns < v->displays[k].seen.from_ns ||
				 other->seen.from_ns > v->displays[k].seen.to_ns;
		series |= (unsigned)apart << i;
	}
	return series;
}

/* The display in use is the one with the most vblanks. */
static int choose_rule(struct judgement *j, struct error *err)
{
	const struct diagnosis *v = j->v;
	const struct display_series *display = v->displays;
	struct distribution_summary periods;

	for (size_t i = 1; i < v->display_count; i++)
		display = v->displays[i].vblanks > display->vblanks ? &v->displays[i] : display;
	if (summarize(v, &display->periods, &periods, err) < 0)
		return -1;
	j->by_marker = v->run->options->frames.marker;
	j->series = j->by_marker ? 1 : series_of(v, display);
	j->crtc = periods.count ? display->crtc : UNKNOWN;
	j->refresh_ns = periods.count ? periods.p50 : UNKNOWN;
	j->budget_ns = v->run->options->frames.budget_ns;
	if (!j->budget_ns)
		j->budget_ns =
			periods.count ? periods.p50 + periods.p50 / 100 * JITTER_PERCENT : UNKNOWN;
	if (v->ignored_vblanks <= display->vblanks ||
	    (j->by_marker && v->run->options->frames.budget_ns))
		return 0;
	return run_note(v->run, err, NOTE_LIMIT,
			"frames follow only the first %d displays, and later ones had more vblanks",
			MAX_SERIES);
}

static void judgement_deinit(struct judgement *j)
{
	totals_deinit(&j->totals);
	map_deinit_free(&j->late);
}

int diagnosis_finish(struct diagnosis *v, struct error *err)
{
	AUTO(judgement_deinit) struct judgement j = { .v = v };

	if (choose_rule(&j, err) < 0)
		return -1;
	if (!j.by_marker && j.refresh_ns == UNKNOWN)
		return 0;
	if (visit_all(&j, count_frame, err) < 0 || visit_all(&j, measure_frame, err) < 0 ||
	    find_usual(&j, err) < 0 || visit_all(&j, put_frame, err) < 0)
		return -1;
	return put_summaries(&j, err);
}
