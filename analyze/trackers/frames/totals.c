/*
 * The frame.* metrics. Each value comes from the frames that are sure, and the others give it
 * bounds. Suppose that 100 frames take 10 ms each, and a gap touches a stretch of 35 ms. That may
 * be one frame of 35 ms, or three of about the usual length, and none in it is longer than 35 ms.
 * So the highest percentiles are those with three more frames of 35 ms, the lowest those with
 * three of no length, and the mean lies between 1,035 ms over 103 frames and over 101.
 */
#include "analyze/trackers/frames/totals.h"

#include <math.h>
#include <stdio.h>

/* Once hidden frames outnumber the sure ones by this many, only the longest is of interest. */
#define MAX_EXTRA_HIDDEN 64

void totals_deinit(struct totals *t)
{
	distribution_deinit(&t->durations);
	distribution_deinit(&t->shortest);
	distribution_deinit(&t->longest);
}

/* While a job is on a shared engine, either it executes or it waits for the other process. */
static void add_doubt(struct totals *t, const struct frame *frame)
{
	const int64_t *doubtful = frame->doubtful_ns;
	int64_t executing_ns = doubtful[PART_GPU], contended_ns = doubtful[PART_GPU_CONTENTION];
	int64_t dependent_ns = doubtful[PART_DEPENDENCY], queued_ns = doubtful[PART_QUEUE];

	if (!executing_ns && !contended_ns && !dependent_ns && !queued_ns)
		return;
	t->less_ns[CAUSE_GPU] += (double)executing_ns;
	t->more_ns[CAUSE_GPU] += (double)(contended_ns + queued_ns + dependent_ns);
	t->less_ns[CAUSE_GPU_CONTENTION] += (double)contended_ns;
	t->more_ns[CAUSE_GPU_CONTENTION] += (double)(executing_ns + queued_ns);
	t->less_ns[CAUSE_DEPENDENCY] += (double)dependent_ns;
	if (frame->parts_ns[PART_DEPENDENCY])
		t->more_ns[CAUSE_DEPENDENCY] += (double)executing_ns;
}

int totals_add(struct totals *t, struct distribution_pool *pool, const struct frame *frame,
	       const int64_t causes_ns[CAUSE_COUNT], struct timing timing, struct error *err)
{
	t->late += timing.is_late;
	t->stutters += timing.is_stutter;
	t->has_budget |= timing.budget_ns != UNKNOWN;
	t->has_jobs |= frame->parts_ns[PART_GPU] > 0 && !frame->is_elapsed;
	t->has_executions |= frame->parts_ns[PART_GPU] > 0 && frame->series != SERIES_IMPORTED;
	t->has_sched |= frame->has_sched;
	if (frame->unsure) {
		for (enum cause cause = 0; cause < CAUSE_UNKNOWN; cause++)
			t->more_ns[cause] += (double)frame->duration_ns;
	} else {
		t->split_count++;
		for (enum cause cause = 0; cause < CAUSE_UNKNOWN; cause++)
			t->causes_ns[cause] += (double)causes_ns[cause];
		add_doubt(t, frame);
	}
	return distribution_add(&t->durations, pool, frame->duration_ns, err);
}

int totals_summarize(struct totals *t, const struct distribution_pool *pool, struct error *err)
{
	const struct distribution *durations = &t->durations;

	return distribution_summarize(&durations, 1, pool, &t->summary, err);
}

void totals_rank(struct totals *t, const struct frame *frame)
{
	if (frame->duration_ns <= t->summary.p99)
		return;
	t->slower_count++;
	t->slower_ns += (double)frame->duration_ns;
}

int totals_leave_out(struct totals *t, struct distribution_pool *pool, const struct frame *frame,
		     struct timing timing, struct error *err)
{
	int64_t ns = frame->duration_ns;
	/* Without a gap every job was seen, and each frame needs one. */
	int64_t most = frame->suspect ? INT64_MAX : MAX(frame->submissions, 1);
	int64_t hidden = t->summary.p50 ? MIN(MAX(ns / t->summary.p50, 1), most) : 1;
	int64_t room = t->summary.count + MAX_EXTRA_HIDDEN - t->longest.count;
	int64_t kept = MAX(MIN(hidden, room), 1);

	t->left_out++;
	t->left_out_ns += (double)ns;
	t->excess_ns += (double)MAX(ns - t->summary.p99, 0);
	t->hidden += (double)hidden;
	t->has_budget |= timing.budget_ns != UNKNOWN;
	t->hidden_late += timing.budget_ns > 0 ? (double)MIN((ns - 1) / timing.budget_ns, most) : 0;
	t->hidden_stutters += (double)MIN((ns - 1) / pace_budget_ns(frame->pace), most);
	t->hides_most |= kept < hidden;
	while (kept--)
		if (distribution_add(&t->shortest, pool, 0, err) < 0 ||
		    distribution_add(&t->longest, pool, ns, err) < 0)
			return -1;
	return 0;
}

struct output {
	struct run *run;
	struct scope scope;
	int64_t left_out;
};

/* The bounds are widened to hold the value, which is NAN if no frame is sure. */
static int put(struct output out, const char *name, double value, double low, double high,
	       const char *unit, struct error *err)
{
	return run_bounded_metric(
		out.run, name, out.scope,
		(struct bounded){ value, fmin(low, value), fmax(high, value), out.left_out }, unit,
		err);
}

static double sure(const struct totals *t, int64_t value)
{
	return t->summary.count ? (double)value : (double)NAN;
}

static int put_percentiles(const struct totals *t, const struct distribution_pool *pool,
			   struct output out, struct error *err)
{
	const struct distribution *lows[] = { &t->durations, &t->shortest };
	const struct distribution *highs[] = { &t->durations, &t->longest };
	const struct distribution_summary *s = &t->summary;
	struct distribution_summary low = *s, high = *s;

	if (t->left_out && (distribution_summarize(lows, 2, pool, &low, err) < 0 ||
			    distribution_summarize(highs, 2, pool, &high, err) < 0))
		return -1;
	if (t->hides_most) {
		low.p50 = low.p95 = low.p99 = 0;
		high.p50 = high.p95 = high.p99 = high.max;
	}

	const struct {
		const char *name;
		int64_t value, low, high;
	} ranks[] = {
		{ "frame.time.p50", s->p50, low.p50, high.p50 },
		{ "frame.time.p95", s->p95, low.p95, high.p95 },
		{ "frame.time.p99", s->p99, low.p99, high.p99 },
		{ "frame.time.max", s->max, low.max, high.max },
	};
	for (size_t i = 0; i < ARRAY_SIZE(ranks); i++)
		if (put(out, ranks[i].name, sure(t, ranks[i].value), (double)ranks[i].low,
			(double)ranks[i].high, "ns", err) < 0)
			return -1;
	return 0;
}

static double divide(double a, double b)
{
	return b > 0 ? a / b : (double)NAN;
}

static int put_rates(const struct totals *t, struct output out, struct error *err)
{
	const struct distribution_summary *s = &t->summary;
	double count = (double)s->count, total_ns = s->sum + t->left_out_ns;
	double fewest = count + (double)t->left_out, most = count + t->hidden;
	double slowest = ceil(count / 100);
	double slowest_ns = t->slower_ns + (slowest - (double)t->slower_count) * (double)s->p99;

	if (put(out, "frame.count", count, count, most, "count", err) < 0 ||
	    put(out, "frame.fps", divide(count * 1e9, s->sum), divide(fewest * 1e9, total_ns),
		divide(most * 1e9, total_ns), "fps", err) < 0)
		return -1;
	return put(out, "frame.fps.low1", divide(slowest * 1e9, slowest_ns),
		   divide(slowest * 1e9, slowest_ns + t->excess_ns),
		   divide(ceil(most / 100) * 1e9, slowest_ns), "fps", err);
}

/* Whether the events that show @cause were recorded, so that no time for it means it had none. */
static bool is_measured(const struct run *run, const struct totals *t, enum cause cause)
{
	switch (cause) {
	case CAUSE_CPU:
		return t->has_executions || t->has_sched;
	case CAUSE_CPU_CONTENTION:
		return t->has_sched;
	case CAUSE_DEPENDENCY:
		return t->has_jobs && run->facts.has_dependencies;
	case CAUSE_GPU_CONTENTION:
		return t->has_jobs;
	default:
		return t->has_executions;
	}
}

int totals_put(const struct totals *t, const struct distribution_pool *pool, struct run *run,
	       struct scope scope, struct error *err)
{
	struct output out = { run, scope, t->left_out };
	double count = (double)t->summary.count, late = (double)t->late,
	       stutters = (double)t->stutters;
	double fewest = count + (double)t->left_out, most = count + t->hidden;
	double total_ns = t->summary.sum + t->left_out_ns;

	if (!t->summary.count && !t->left_out)
		return 0;
	if (put(out, "frame.time.mean", divide(t->summary.sum, count), total_ns / most,
		total_ns / fewest, "ns", err) < 0 ||
	    put_percentiles(t, pool, out, err) < 0 || put_rates(t, out, err) < 0 ||
	    put(out, "frame.stutters", stutters, stutters, stutters + t->hidden_stutters, "count",
		err) < 0 ||
	    (t->has_budget &&
	     put(out, "frame.late", late, late, late + t->hidden_late, "count", err) < 0))
		return -1;
	out.left_out += t->summary.count - t->split_count;
	for (enum cause cause = 0; cause < CAUSE_UNKNOWN; cause++) {
		char name[64];

		snprintf(name, sizeof(name), "frame.%s.mean", frame_cause_name(cause));
		if ((t->causes_ns[cause] > 0 || is_measured(run, t, cause)) &&
		    put(out, name, divide(t->causes_ns[cause], (double)t->split_count),
			(t->causes_ns[cause] - t->less_ns[cause]) / most,
			(t->causes_ns[cause] + t->more_ns[cause] + t->left_out_ns) / fewest, "ns",
			err) < 0)
			return -1;
	}
	return 0;
}
