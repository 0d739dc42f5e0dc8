/* Judges frames, in three passes: whose they are, what is usual, and then each against that. */
#include "analyze/trackers/frames/diagnosis.h"

#include <errno.h>

#include "analyze/base/temporary.h"
#include "format/base/file.h"

#define MEMORY_BYTES (4 << 20)
#define MAX_FRAMES_IN_MEMORY 4096
#define JITTER_PERCENT 10
#define CLOCK_DROP 0.1
/* Between vblanks, a process has frames if it shows something new this often, and this many. */
#define MAX_PERIODS_PER_FRAME 3
#define MIN_VBLANK_FRAMES 10

enum cause {
	CAUSE_CPU,
	CAUSE_CPU_CONTENTION,
	CAUSE_GPU,
	CAUSE_GPU_CONTENTION,
	CAUSE_DEPENDENCY,
	CAUSE_UNKNOWN,
	CAUSE_COUNT,
};

static const struct {
	const char *name;
	enum part blamed; /* whose culprit it has; PART_GPU never has one */
} causes[CAUSE_COUNT] = {
	[CAUSE_CPU] = { "cpu", PART_GPU },
	[CAUSE_CPU_CONTENTION] = { "cpu_contention", PART_CPU_WAITING },
	[CAUSE_GPU] = { "gpu", PART_GPU },
	[CAUSE_GPU_CONTENTION] = { "gpu_contention", PART_GPU_CONTENTION },
	[CAUSE_DEPENDENCY] = { "dependency", PART_DEPENDENCY },
	[CAUSE_UNKNOWN] = { "unknown", PART_GPU },
};

/* What is usual of a frame: the time of each cause, and these. */
enum {
	USUAL_DURATION = CAUSE_COUNT,
	USUAL_CLOCK,
	USUAL_COUNT,
};

/* Of the frames that are not suspect. */
struct totals {
	struct distribution durations;
	struct distribution_summary summary;
	int64_t late;
	double causes_ns[CAUSE_COUNT];
	bool has_executions, has_sched; /* in some frame, so that such causes can be measured */
	int64_t slower_count;		/* than the 99th percentile */
	double slower_ns;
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
	unsigned series;
	int64_t crtc, refresh_ns, budget_ns;
	int64_t suspect_frames;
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
		distribution_deinit(&group->totals.durations);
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
	if (frame.series != j->series)
		return 0;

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

	if (frame->suspect || !draws_frames(j, group))
		return 0;
	settle_parts(group, frame, values);
	for (size_t i = 0; i < ARRAY_SIZE(both); i++) {
		both[i]->late += is_late(j, frame);
		both[i]->has_executions |= frame->parts_ns[PART_GPU] && !frame->unsure;
		both[i]->has_sched |= frame->has_sched;
		for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
			both[i]->causes_ns[cause] += (double)values[cause];
		if (distribution_add(&both[i]->durations, &j->v->pool, frame->duration_ns, err) < 0)
			return -1;
	}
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
		if (summarize(j->v, &group->totals.durations, &group->totals.summary, err) < 0)
			return -1;
	}
	return summarize(j->v, &j->totals.durations, &j->totals.summary, err);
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

static void add_if_slower(struct totals *totals, int64_t duration_ns)
{
	if (duration_ns <= totals->summary.p99)
		return;
	totals->slower_count++;
	totals->slower_ns += (double)duration_ns;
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
	if (!frame->suspect) {
		add_if_slower(&group->totals, frame->duration_ns);
		add_if_slower(&j->totals, frame->duration_ns);
	}

	bool late = is_late(j, frame), split = !frame->suspect && !frame->unsure;
	bool sched = split && frame->has_sched, gpu = split && group->has_jobs;
	enum cause cause = late && split ? find_cause(j, group, frame, values) : CAUSE_UNKNOWN;
	const char *culprit = frame->culprits[causes[cause].blamed];
	double drop = frame->gpu_clock_hz == UNKNOWN || !usual_hz
			      ? 0
			      : 1 - (double)frame->gpu_clock_hz / (double)usual_hz;

	j->frame_id++;
	j->suspect_frames += frame->suspect;
	if (late && add_late(j, frame, cause, culprit, drop >= CLOCK_DROP, err) < 0)
		return -1;
	return ROW_PUT(
		j->v->run->sink, err, frames, .frame_id = value_integer(j->frame_id),
		.pid = value_known(frame->pid), .process = value_text(frame->process),
		.start_ns = value_integer(frame->start_ns),
		.duration_ns = value_integer(frame->duration_ns),
		.budget_ns = value_known(j->budget_ns),
		.late = value_if(!frame->suspect && j->budget_ns != UNKNOWN, late),
		.cause = value_text(late ? causes[cause].name : NULL),
		.culprit = value_text(culprit), .suspect = value_integer(frame->suspect),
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

/* Whether the events that show @cause were recorded, so that no time for it means that it had none.
 */
static bool is_measured(const struct run *run, const struct totals *totals, enum cause cause)
{
	switch (cause) {
	case CAUSE_CPU:
		return totals->has_executions || totals->has_sched;
	case CAUSE_CPU_CONTENTION:
		return totals->has_sched;
	case CAUSE_DEPENDENCY:
		return totals->has_executions && run->facts.has_dependencies;
	default:
		return totals->has_executions;
	}
}

static int put_metrics(const struct judgement *j, const struct totals *totals, struct scope scope,
		       struct error *err)
{
	struct run *run = j->v->run;
	const struct distribution_summary *summary = &totals->summary;
	double count = (double)summary->count;

	if (!summary->count)
		return 0;

	int64_t slowest = (summary->count + 99) / 100;
	double slowest_ns =
		totals->slower_ns + (double)(slowest - totals->slower_count) * (double)summary->p99;
	if (run_distribution_metrics(run, "frame.time", scope, summary, err) < 0 ||
	    run_metric(run, "frame.count", scope, count, "count", err) < 0 ||
	    run_metric(run, "frame.fps", scope, count * 1e9 / summary->sum, "fps", err) < 0 ||
	    run_metric(run, "frame.fps.low1", scope, (double)slowest * 1e9 / slowest_ns, "fps",
		       err) < 0 ||
	    (j->budget_ns != UNKNOWN &&
	     run_metric(run, "frame.late", scope, (double)totals->late, "count", err) < 0))
		return -1;
	for (enum cause cause = 0; cause < CAUSE_UNKNOWN; cause++) {
		char name[64];

		snprintf(name, sizeof(name), "frame.%s.mean", causes[cause].name);
		if ((totals->causes_ns[cause] > 0 || is_measured(run, totals, cause)) &&
		    run_metric(run, name, scope, totals->causes_ns[cause] / count, "ns", err) < 0)
			return -1;
	}
	return 0;
}

static int put_summaries(const struct judgement *j, struct error *err)
{
	struct run *run = j->v->run;
	const struct frame_options *options = &run->options->frames;
	const struct late_frames *late;
	const struct group *group;
	const char *marker;

	map_for_each(&j->v->groups, group)
		if (group->process &&
		    put_metrics(j, &group->totals, (struct scope){ .process = group->process },
				err) < 0)
			return -1;
	map_for_each(&j->late, late)
		if (ROW_PUT(run->sink, err, frame_causes, .process = value_text(late->process),
			    .cause = value_text(causes[late->cause].name),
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
	j->series = j->by_marker ? 0 : (unsigned)(display - v->displays);
	j->crtc = periods.count ? display->crtc : UNKNOWN;
	j->refresh_ns = periods.count ? periods.p50 : UNKNOWN;
	j->budget_ns = v->run->options->frames.budget_ns;
	if (!j->budget_ns)
		j->budget_ns =
			periods.count ? periods.p50 + periods.p50 / 100 * JITTER_PERCENT : UNKNOWN;
	return 0;
}

static void judgement_deinit(struct judgement *j)
{
	distribution_deinit(&j->totals.durations);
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
