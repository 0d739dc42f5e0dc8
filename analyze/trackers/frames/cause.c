#include "analyze/trackers/frames/cause.h"

/* A late frame, with what it is held against. */
struct inquiry {
	const struct usual_frame *usual;
	const struct frame *frame;
	const int64_t *values;
	int64_t budget_ns;
};

const char *frame_cause_name(enum cause cause)
{
	static const char *const names[CAUSE_COUNT] = {
		[CAUSE_CPU] = "cpu",
		[CAUSE_CPU_CONTENTION] = "cpu_contention",
		[CAUSE_GPU] = "gpu",
		[CAUSE_GPU_CONTENTION] = "gpu_contention",
		[CAUSE_DEPENDENCY] = "dependency",
		[CAUSE_UNKNOWN] = "unknown",
	};

	return names[cause];
}

/* Without jobs there is no telling whether a thread that does not run has work to do. */
void cause_measure(struct frame *frame, bool has_jobs, int64_t ret[MEASURE_COUNT])
{
	int64_t *parts = frame->parts_ns;

	if (!has_jobs) {
		parts[PART_IDLE] += parts[PART_CPU_ASLEEP] + parts[PART_CPU_UNKNOWN];
		parts[PART_CPU_ASLEEP] = parts[PART_CPU_UNKNOWN] = 0;
	}
	ret[CAUSE_CPU] = parts[PART_CPU_RUNNING] + parts[PART_CPU_ASLEEP] + parts[PART_CPU_UNKNOWN];
	ret[CAUSE_CPU_CONTENTION] = parts[PART_CPU_WAITING];
	ret[CAUSE_GPU] = parts[PART_GPU];
	ret[CAUSE_GPU_CONTENTION] = parts[PART_GPU_CONTENTION];
	ret[CAUSE_DEPENDENCY] = parts[PART_DEPENDENCY];
	ret[CAUSE_UNKNOWN] = parts[PART_QUEUE];
	ret[MEASURE_DURATION] = frame->duration_ns;
	ret[MEASURE_CLOCK] = frame->gpu_clock_hz;
	memcpy(ret + MEASURE_STALLS, frame->stalls_ns, sizeof(frame->stalls_ns));
}

void usual_frame_deinit(struct usual_frame *u)
{
	for (size_t i = 0; i < MEASURE_COUNT; i++)
		distribution_deinit(&u->on_time[i]);
}

int usual_frame_add(struct usual_frame *u, struct distribution_pool *pool,
		    const struct frame *frame, const int64_t values[MEASURE_COUNT],
		    struct error *err)
{
	size_t end = frame->has_calls ? MEASURE_COUNT : MEASURE_STALLS;

	for (size_t i = frame->unsure ? MEASURE_STALLS : 0; i < end; i++)
		if (distribution_add(&u->on_time[i], pool, values[i], err) < 0)
			return -1;
	return 0;
}

/* If no frame was on time, everything counts from nothing. */
int usual_frame_summarize(struct usual_frame *u, const struct distribution_pool *pool,
			  struct error *err)
{
	for (size_t i = 0; i < MEASURE_COUNT; i++) {
		const struct distribution *values = &u->on_time[i];
		struct distribution_summary summary;

		if (distribution_summarize(&values, 1, pool, &summary, err) < 0)
			return -1;
		u->median[i] = summary.count ? summary.p50 : 0;
		u->high[i] = summary.count ? summary.p95 : 0;
	}
	return 0;
}

static int64_t growth_of(const struct inquiry *q, size_t measure)
{
	return q->values[measure] - q->usual->median[measure];
}

/* Where the pace changes, the run's usual frame may be longer than this one. */
static int64_t delay_of(const struct inquiry *q)
{
	int64_t delay_ns = growth_of(q, MEASURE_DURATION);

	return delay_ns > 0 ? delay_ns : q->frame->duration_ns - q->frame->pace.median_ns;
}

static bool is_unusual(const struct inquiry *q, size_t measure)
{
	return growth_of(q, measure) > q->budget_ns / 10 &&
	       q->values[measure] > q->usual->high[measure];
}

/*
 * A little more work can cost a whole refresh period, so the growth need not cover the delay. But
 * it must then be out of the ordinary, and the frame cannot have idled for longer than that period.
 */
static bool explains_delay(const struct inquiry *q, enum cause cause)
{
	int64_t growth_ns = growth_of(q, cause), idle_ns = q->values[MEASURE_DURATION];

	if (growth_ns > delay_of(q) / 2)
		return growth_ns > 0;
	for (enum cause each = 0; each < CAUSE_COUNT; each++)
		idle_ns -= q->values[each];
	return is_unusual(q, cause) && idle_ns <= MAX(q->budget_ns, growth_ns);
}

/*
 * A display does not tell when a frame's work began. Unless the process mostly keeps up with it, a
 * time in which it was not seen to run may be one in which it had nothing to draw.
 */
static bool may_have_rested(const struct inquiry *q)
{
	return series_is_of_display(q->frame->series) && q->usual->is_often_late &&
	       q->frame->parts_ns[PART_CPU_RUNNING] < q->values[CAUSE_CPU] / 2;
}

static enum cause most_grown_part(const struct inquiry *q)
{
	enum cause most = 0;

	for (enum cause cause = 1; cause < CAUSE_COUNT; cause++)
		if (growth_of(q, cause) > growth_of(q, most))
			most = cause;
	return most;
}

static enum cause find_part(const struct inquiry *q)
{
	enum cause most = most_grown_part(q);

	if (most == CAUSE_CPU && may_have_rested(q))
		return CAUSE_UNKNOWN;
	return explains_delay(q, most) ? most : CAUSE_UNKNOWN;
}

/* The GPU must still be the cause if another process took all that it can have taken. */
static bool survives_sharing(struct inquiry q)
{
	int64_t values[MEASURE_COUNT];

	memcpy(values, q.values, sizeof(values));
	values[CAUSE_GPU] -= q.frame->shared_ns;
	values[CAUSE_GPU_CONTENTION] += q.frame->shared_ns;
	q.values = values;
	return find_part(&q) == CAUSE_GPU;
}

static struct verdict judge_parts(const struct inquiry *q)
{
	const char *const *culprits = q->frame->culprits;
	struct verdict verdict = { .cause = find_part(q) };

	if (verdict.cause == CAUSE_CPU_CONTENTION)
		verdict.culprit = culprits[PART_CPU_WAITING];
	else if (verdict.cause == CAUSE_GPU_CONTENTION)
		verdict.culprit = culprits[PART_GPU_CONTENTION];
	else if (verdict.cause == CAUSE_DEPENDENCY)
		verdict.culprit = culprits[PART_DEPENDENCY];
	else if (verdict.cause == CAUSE_GPU && !survives_sharing(*q))
		verdict = (struct verdict){ .cause = CAUSE_UNKNOWN, .culprit = culprits[PART_GPU] };
	else if (q->frame->is_elapsed && most_grown_part(q) == CAUSE_UNKNOWN &&
		 explains_delay(q, CAUSE_UNKNOWN))
		verdict.culprit = culprits[PART_QUEUE];
	return verdict;
}

static int64_t stall_growth(const struct inquiry *q, enum stall stall)
{
	return growth_of(q, MEASURE_STALLS + stall);
}

/* A short call can make the frame miss a vblank, and the rest of the delay is then a wait. */
static bool own_call_explains(const struct inquiry *q, enum stall stall, int64_t delay_ns)
{
	int64_t growth_ns = stall_growth(q, stall);
	int64_t waited_ns = MAX(stall_growth(q, STALL_DISPLAY_WAIT), 0) +
			    MAX(stall_growth(q, STALL_PRESENT), 0);

	return growth_ns > delay_ns / 2 ||
	       (is_unusual(q, MEASURE_STALLS + stall) && growth_ns + waited_ns > delay_ns / 2 &&
		delay_ns - growth_ns <= q->budget_ns);
}

/*
 * Nothing shows whether the frame waited for a call on another thread. It is taken to have if the
 * call covers most of the delay, the frame ended soon after it, and such calls did not fill the
 * frame before.
 */
static bool other_call_explains(const struct inquiry *q, enum stall stall, int64_t delay_ns)
{
	const struct frame *frame = q->frame;
	bool thread_was_busy =
		!frame->unsure &&
		frame->parts_ns[PART_CPU_RUNNING] - q->usual->median[CAUSE_CPU] > delay_ns / 2;
	bool thread_was_held = stall_growth(q, STALL_GPU_WAIT) +
				       stall_growth(q, STALL_DISPLAY_WAIT) +
				       stall_growth(q, STALL_PRESENT) >
			       delay_ns / 2;

	return stall_growth(q, stall) > delay_ns / 2 &&
	       frame->after_stall_ns[stall - OWN_STALLS] <= q->budget_ns &&
	       !frame->is_background[stall - OWN_STALLS] && !thread_was_busy && !thread_was_held;
}

/*
 * A thread that is kept from its CPU during a call makes the call longer too. The call is still to
 * blame if the rest of it was enough to make the frame late.
 */
static bool outweighs(const struct inquiry *q, enum stall stall, enum cause rival)
{
	int64_t lead_ns = stall_growth(q, stall) - growth_of(q, rival);

	if (rival == CAUSE_CPU_CONTENTION)
		return lead_ns >
		       MIN(growth_of(q, rival), MAX(q->budget_ns - q->frame->pace.median_ns, 0));
	return lead_ns > 0;
}

/* The call that holds the delay, or STALL_COUNT. Work comes before waits, which it can prolong. */
static enum stall find_stall(const struct inquiry *q, struct verdict by_parts)
{
	int64_t delay_ns = q->frame->duration_ns - MIN(q->frame->pace.median_ns, q->budget_ns);
	enum stall work = stall_growth(q, STALL_ALLOCATE) > stall_growth(q, STALL_COMPILE)
				  ? STALL_ALLOCATE
				  : STALL_COMPILE;
	enum stall wait = STALL_GPU_WAIT;
	bool has_rival = by_parts.cause != CAUSE_CPU && by_parts.cause != CAUSE_UNKNOWN;

	if (own_call_explains(q, work, delay_ns) &&
	    (!has_rival || outweighs(q, work, by_parts.cause)))
		return work;
	if (has_rival || by_parts.culprit)
		return STALL_COUNT;
	for (enum stall stall = OWN_STALLS; stall < STALL_COUNT; stall++)
		if (other_call_explains(q, stall, delay_ns))
			return stall;
	for (enum stall stall = STALL_GPU_WAIT; stall < OWN_STALLS; stall++)
		wait = stall_growth(q, stall) > stall_growth(q, wait) ? stall : wait;
	return by_parts.cause == CAUSE_UNKNOWN && stall_growth(q, wait) > delay_ns / 2
		       ? wait
		       : STALL_COUNT;
}

struct verdict cause_find(const struct usual_frame *u, const struct frame *frame,
			  const int64_t values[MEASURE_COUNT], int64_t budget_ns)
{
	/* A wait does not show whose work the GPU was doing, or what held the display up. */
	static const struct verdict by_stall[STALL_COUNT] = {
		[STALL_COMPILE] = { CAUSE_CPU, .reason = "shader_compile" },
		[STALL_ALLOCATE] = { CAUSE_CPU, .reason = "allocation" },
		[STALL_GPU_WAIT] = { CAUSE_UNKNOWN, .reason = "gpu_wait" },
		[STALL_DISPLAY_WAIT] = { CAUSE_UNKNOWN, .reason = "display_wait" },
		[STALL_PRESENT] = { CAUSE_UNKNOWN, .reason = "present" },
		[STALL_OTHER_COMPILE] = { CAUSE_CPU, .reason = "shader_compile" },
		[STALL_OTHER_ALLOCATE] = { CAUSE_CPU, .reason = "allocation" },
	};
	const struct inquiry q = { u, frame, values, budget_ns };
	struct verdict by_parts =
		frame->unsure ? (struct verdict){ .cause = CAUSE_UNKNOWN } : judge_parts(&q);
	enum stall stall = frame->has_calls ? find_stall(&q, by_parts) : STALL_COUNT;

	return stall < STALL_COUNT ? by_stall[stall] : by_parts;
}
