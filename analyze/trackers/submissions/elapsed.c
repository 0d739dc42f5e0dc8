/*
 * Elapsed time is a program's own work only while it has the GPU to itself. So the value of each
 * metric comes from such submissions, and the others give it bounds:
 *
 *   shared, or perhaps shared   from 0 to its elapsed time. Subtracting the overlap is no cure,
 *                               since the other's interval includes this one's time slices too
 *   untimed                     from 0 to the end of the next timed submission on its queue, or
 *                               else to the end of the run
 */
#include "analyze/trackers/submissions/elapsed.h"

#define MEMORY_BYTES (4 << 20)
#define MAX_QUEUES 65536

/* Untimed submissions that still lack an upper bound. */
struct unbounded {
	int64_t count;
	int64_t pid;
	bool of_several_pids;
	struct span made; /* from the first to the last */
};

/* A queue of all the processes that have one name. */
struct queue_tally {
	const char *process;
	const char *queue;
	struct distribution sure, low, high;
	struct unbounded unbounded;
	int64_t submissions, untimed, shared;
};

struct pair {
	const char *process, *shared_with;
	int64_t submissions, elapsed_ns;
};

void elapsed_init(struct elapsed_tally *t, struct run *run)
{
	*t = (struct elapsed_tally){ .run = run };
	distribution_pool_init(&t->pool, MEMORY_BYTES);
}

void elapsed_deinit(struct elapsed_tally *t)
{
	struct queue_tally *q;

	map_for_each(&t->queues, q) {
		distribution_deinit(&q->sure);
		distribution_deinit(&q->low);
		distribution_deinit(&q->high);
	}
	map_deinit_free(&t->queues);
	map_deinit_free(&t->pairs);
	distribution_pool_deinit(&t->pool);
}

static int add_doubtful(struct elapsed_tally *t, struct queue_tally *q, int64_t high_ns,
			struct error *err)
{
	if (distribution_add(&q->low, &t->pool, 0, err) < 0)
		return -1;
	return distribution_add(&q->high, &t->pool, MAX(high_ns, 0), err);
}

static int bound_untimed(struct elapsed_tally *t, struct queue_tally *q, int64_t end_ns,
			 struct error *err)
{
	for (; q->unbounded.count; q->unbounded.count--)
		if (add_doubtful(t, q, end_ns - q->unbounded.made.from_ns, err) < 0)
			return -1;
	return 0;
}

static void add_untimed(struct queue_tally *q, const struct submission_fact *submission)
{
	struct unbounded *u = &q->unbounded;
	int64_t made_ns = submission->submit_ns;

	if (!u->count)
		*u = (struct unbounded){ .pid = submission->pid, .made = { made_ns, made_ns } };
	u->count++;
	u->of_several_pids |= u->pid != submission->pid;
	u->made = (struct span){ MIN(u->made.from_ns, made_ns), MAX(u->made.to_ns, made_ns) };
	q->untimed++;
}

static int add_to_pair(struct elapsed_tally *t, const char *process, const char *shared_with,
		       int64_t elapsed_ns, struct error *err)
{
	uint64_t key = hash_u64((uintptr_t)process) + (uintptr_t)shared_with;
	struct pair *pair = map_obtain(&t->pairs, key, sizeof(*pair), err);

	if (pair)
		*pair = (struct pair){ process, shared_with, pair->submissions + 1,
				       add_known(pair->elapsed_ns, elapsed_ns) };
	return pair ? 0 : -1;
}

static uint64_t queue_key(const struct submission_fact *submission, const char *process)
{
	return hash_u64((uintptr_t)process) + (uintptr_t)submission->queue;
}

/* A queue keeps its order, so the untimed submissions before a timed one had ended by its end. */
static int bound_earlier(struct elapsed_tally *t, struct queue_tally *q,
			 const struct submission_fact *timed, struct error *err)
{
	const struct unbounded *u = &q->unbounded;

	if (u->pid != timed->pid || u->of_several_pids || u->made.to_ns > timed->submit_ns)
		return 0;
	return bound_untimed(t, q, timed->done_ns, err);
}

int elapsed_pass(struct elapsed_tally *t, const struct submission_fact *submission,
		 const char *process, struct error *err)
{
	struct queue_tally *q = map_get(&t->queues, queue_key(submission, process));

	return q && submission->stage == SUBMISSION_TIMED ? bound_earlier(t, q, submission, err)
							  : 0;
}

int elapsed_add(struct elapsed_tally *t, const struct submission_fact *submission,
		const char *process, bool is_alone, struct error *err)
{
	if (!run_wants(t->run, TABLE_BIT(TABLE_METRICS) | TABLE_BIT(TABLE_GPU_SHARING)))
		return 0;

	struct queue_tally *q =
		map_obtain(&t->queues, queue_key(submission, process), sizeof(*q), err);

	if (!q)
		return -1;
	if (t->queues.count > MAX_QUEUES || t->pairs.count > MAX_QUEUES)
		return error_set(
			err,
			"its Vulkan queues and process names make more than the limit of %d scopes; record a shorter run",
			MAX_QUEUES);
	q->process = process;
	q->queue = submission->queue;
	q->submissions++;
	q->shared += submission->shared_with != NULL;
	if (submission->stage != SUBMISSION_TIMED) {
		add_untimed(q, submission);
		return 0;
	}

	int64_t elapsed_ns = submission->done_ns - submission->start_ns;

	if (add_to_pair(t, process, submission->shared_with, elapsed_ns, err) < 0)
		return -1;
	if (bound_earlier(t, q, submission, err) < 0)
		return -1;
	return is_alone ? distribution_add(&q->sure, &t->pool, elapsed_ns, err)
			: add_doubtful(t, q, elapsed_ns, err);
}

static int summarize(struct elapsed_tally *t, const struct queue_tally *const *queues, size_t count,
		     struct bounded_summary *ret, struct error *err)
{
	AUTO_FREE const struct distribution **parts = allocate(3 * count, sizeof(void *), err);

	if (!parts)
		return -1;
	for (size_t i = 0; i < count; i++) {
		parts[i] = &queues[i]->low;
		parts[count + i] = &queues[i]->sure;
		parts[2 * count + i] = &queues[i]->high;
	}
	if (distribution_summarize(parts, 2 * count, &t->pool, &ret->low, err) < 0 ||
	    distribution_summarize(parts + count, count, &t->pool, &ret->sure, err) < 0)
		return -1;
	return distribution_summarize(parts + count, 2 * count, &t->pool, &ret->high, err);
}

static int put_scope(struct elapsed_tally *t, struct scope scope,
		     const struct queue_tally *const *queues, size_t count, struct error *err)
{
	double submissions = 0, untimed = 0, shared = 0;
	struct bounded_summary s;

	for (size_t i = 0; i < count; i++) {
		submissions += (double)queues[i]->submissions;
		untimed += (double)queues[i]->untimed;
		shared += (double)queues[i]->shared;
	}
	if (run_metric(t->run, "gpu.submissions", scope, submissions, "count", err) < 0 ||
	    run_metric(t->run, "gpu.untimed", scope, untimed, "count", err) < 0 ||
	    run_metric(t->run, "gpu.shared", scope, shared, "count", err) < 0)
		return -1;
	if (untimed >= submissions)
		return 0;
	if (summarize(t, queues, count, &s, err) < 0 ||
	    run_bounded_distribution_metrics(t->run, "gpu.elapsed", scope, &s, err) < 0)
		return -1;

	const struct bounded total = { s.sure.count ? s.sure.sum : __builtin_nan(""), s.low.sum,
				       s.high.sum, s.high.count - s.sure.count };

	return run_bounded_metric(t->run, "gpu.elapsed.total", scope, total, "ns", err);
}

static int compare_names(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
}

static int compare_queues(const void *left, const void *right)
{
	const struct queue_tally *a = *(const struct queue_tally *const *)left;
	const struct queue_tally *b = *(const struct queue_tally *const *)right;
	int order = compare_names(a->process, b->process);

	return order ? order : compare_names(a->queue, b->queue);
}

static int put_process(struct elapsed_tally *t, const struct queue_tally *const *queues,
		       size_t count, struct error *err)
{
	struct scope scope = { .process = queues[0]->process };

	if (!scope.process)
		return 0;
	if (put_scope(t, scope, queues, count, err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++) {
		scope.timeline = queues[i]->queue;
		if (scope.timeline && put_scope(t, scope, queues + i, 1, err) < 0)
			return -1;
	}
	return 0;
}

/* Most runs end with submissions under way, which matter only if they may be the longest. */
static int bound_by_end(struct elapsed_tally *t, struct queue_tally *q, struct error *err)
{
	int64_t end_ns = t->run->outcome.last_ns;

	if (end_ns - q->unbounded.made.from_ns <= MAX(q->sure.max, q->high.max))
		return 0;
	return bound_untimed(t, q, end_ns, err);
}

static int compare_pairs(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;
	int order = compare_names(a->process, b->process);

	return order ? order : compare_names(a->shared_with, b->shared_with);
}

/* They are sorted because the map's order depends on addresses. */
static int put_pairs(const struct elapsed_tally *t, struct error *err)
{
	AUTO_FREE struct pair *pairs = allocate(t->pairs.count + 1, sizeof(*pairs), err);
	const struct pair *pair;
	size_t count = 0;

	if (!pairs)
		return -1;
	map_for_each(&t->pairs, pair)
		pairs[count++] = *pair;
	qsort(pairs, count, sizeof(*pairs), compare_pairs);
	for (pair = pairs; pair < pairs + count; pair++)
		if (ROW_PUT(t->run->sink, err, gpu_sharing, .process = value_text(pair->process),
			    .shared_with = value_text(pair->shared_with),
			    .submissions = value_integer(pair->submissions),
			    .elapsed_ns = value_integer(pair->elapsed_ns)) < 0)
			return -1;
	return 0;
}

int elapsed_finish(struct elapsed_tally *t, struct error *err)
{
	if (!t->queues.count)
		return 0;
	if (put_pairs(t, err) < 0)
		return -1;

	AUTO_FREE const struct queue_tally **queues =
		allocate(t->queues.count, sizeof(void *), err);
	struct queue_tally *q;
	size_t count = 0;

	if (!queues)
		return -1;
	map_for_each(&t->queues, q) {
		if (bound_by_end(t, q, err) < 0)
			return -1;
		queues[count++] = q;
	}
	qsort((void *)queues, count, sizeof(*queues), compare_queues);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && queues[end]->process == queues[first]->process)
			end++;
		if (put_process(t, queues + first, end - first, err) < 0)
			return -1;
	}
	return put_scope(t, SCOPE_RUN, queues, count, err);
}
