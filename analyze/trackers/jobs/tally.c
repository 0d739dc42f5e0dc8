/*
 * The gpu.* metrics. All but gpu.incomplete, gpu.suspect and gpu.stuck come from the complete jobs
 * that are not suspect. Rings work side by side, so busy time is the union of executions and not
 * their sum.
 */
#include "analyze/trackers/jobs/tally.h"

#include "analyze/trackers/jobs/busy.h"

#define MEMORY_BYTES (16 << 20)
#define MAX_GROUPS 131072
/* A job that is still on its ring after this long was not merely under way when the run ended. */
#define STUCK_NS (100 * NS_PER_MS)

struct group_key {
	const struct ring *ring;
	const char *process;
	bool any_ring;
	bool any_process;
};

/* A scope. Only those for a ring and a process hold values; the wider ones list those. */
struct group {
	struct group_key key;
	struct group *wider[3];
	ARRAY(const struct group *) parts;
	struct distribution stages[STAGE_COUNT];
	struct busy busy;
	int64_t complete;
	int64_t incomplete;
	int64_t suspect;
	int64_t open_run_ns; /* of the first job that was run and did not end; see is_open() */
};

void tally_init(struct tally *t, struct run *run)
{
	*t = (struct tally){ .run = run };
	distribution_pool_init(&t->pool, MEMORY_BYTES);
}

void tally_deinit(struct tally *t)
{
	struct group *group;

	map_for_each(&t->groups, group) {
		for (size_t i = 0; i < STAGE_COUNT; i++)
			distribution_deinit(&group->stages[i]);
		busy_deinit(&group->busy);
		free(group->parts.items);
	}
	map_deinit_free(&t->groups);
	distribution_pool_deinit(&t->pool);
}

static struct group *obtain_group(struct tally *t, struct group_key wanted, struct error *err)
{
	uint64_t key = hash_u64(wanted.any_process ? 1 : (uintptr_t)wanted.process) +
		       (wanted.any_ring ? UINT32_MAX
			: wanted.ring	? wanted.ring->index
					: 0);
	struct group *group = map_obtain(&t->groups, key, sizeof(*group), err);

	if (group && !group->parts.count)
		group->key = wanted;
	return group;
}

static int add_part(struct group *group, const struct group *part, struct error *err)
{
	const struct group **slot = ARRAY_PUSH(&group->parts, err);

	if (!slot)
		return -1;
	*slot = part;
	return 0;
}

static struct group *obtain_leaf(struct tally *t, const struct job *job, struct error *err)
{
	struct group *leaf = obtain_group(
		t, (struct group_key){ .ring = job->ring, .process = job->owner.process }, err);

	if (!leaf || leaf->parts.count)
		return leaf;
	if (t->groups.count > MAX_GROUPS) {
		error_set(
			err,
			"its GPU rings and process names make more than the limit of %d scopes; record a shorter run",
			MAX_GROUPS);
		return NULL;
	}
	if (add_part(leaf, leaf, err) < 0)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(leaf->wider); i++) {
		struct group_key wanted = { .any_ring = i != 0, .any_process = i != 1 };

		wanted.ring = wanted.any_ring ? NULL : leaf->key.ring;
		wanted.process = wanted.any_process ? NULL : leaf->key.process;
		leaf->wider[i] = obtain_group(t, wanted, err);
		if (!leaf->wider[i] || add_part(leaf->wider[i], leaf, err) < 0)
			return NULL;
	}
	return leaf;
}

/* Whether no job that was run after @run_ns has finished on the leaf's ring. */
static bool is_open(const struct group *leaf, int64_t run_ns)
{
	return leaf->key.ring && run_ns > MAX(leaf->key.ring->last_run_ns, 0);
}

static int64_t stuck_time(const struct tally *t, const struct group *leaf)
{
	int64_t open_ns = t->run->outcome.last_ns - leaf->open_run_ns;

	return is_open(leaf, leaf->open_run_ns) && open_ns > STUCK_NS ? open_ns : 0;
}

int tally_add(struct tally *t, const struct job *job, const int64_t stages_ns[STAGE_COUNT],
	      struct error *err)
{
	struct group *leaf = obtain_leaf(t, job, err);

	if (!leaf)
		return -1;
	if (!job_is_complete(job) || job->doubt != DOUBT_NONE) {
		int64_t run_ns = job_time(job->run_ns);

		if (job->doubt == DOUBT_NONE && is_open(leaf, run_ns) &&
		    (!is_open(leaf, leaf->open_run_ns) || run_ns < leaf->open_run_ns))
			leaf->open_run_ns = run_ns;
		leaf->incomplete += !job_is_complete(job);
		leaf->suspect += job_is_complete(job);
		return 0;
	}
	leaf->complete++;
	for (size_t i = 0; i < STAGE_COUNT; i++)
		if (distribution_add(&leaf->stages[i], &t->pool, stages_ns[i], err) < 0)
			return -1;

	struct span span = { job->start_ns, job_time(job->done_ns) };
	if (span.to_ns <= span.from_ns)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(leaf->wider); i++)
		if (busy_add(&leaf->wider[i]->busy, span, err) < 0)
			return -1;
	return busy_add(&leaf->busy, span, err);
}

static int put_stage(struct tally *t, const struct group *group, struct scope scope,
		     enum stage stage, struct error *err)
{
	static const char *const names[STAGE_COUNT] = { "gpu.sw_queue", "gpu.hw_queue", "gpu.exec",
							"gpu.latency" };
	AUTO_FREE const struct distribution **parts =
		allocate(group->parts.count, sizeof(void *), err);
	struct distribution_summary summary;

	if (!parts)
		return -1;
	for (size_t i = 0; i < group->parts.count; i++)
		parts[i] = &group->parts.items[i]->stages[stage];
	if (distribution_summarize(parts, group->parts.count, &t->pool, &summary, err) < 0 ||
	    run_distribution_metrics(t->run, names[stage], scope, &summary, err) < 0)
		return -1;
	if (stage != STAGE_EXEC || !summary.count)
		return 0;
	if (run_metric(t->run, "gpu.time", scope, summary.sum, "ns", err) < 0)
		return -1;
	return run_metric(t->run, "gpu.busy", scope,
			  (double)group->busy.total_ns / (double)t->window_ns, "ratio", err);
}

static int put_group(struct tally *t, const struct group *group, struct error *err)
{
	AUTO_BUFFER struct buffer name = { 0 };
	const struct ring *ring = group->key.ring;
	struct scope scope = { ring ? ring->clues.timeline : NULL, group->key.process };

	if ((!group->key.any_ring && !scope.timeline) ||
	    (!group->key.any_process && !scope.process))
		return 0;
	if (scope.timeline && ring->timeline->rings->sibling) {
		if (!ring->device)
			return 0;
		buffer_printf(&name, "%s@%s", scope.timeline, ring->device);
		if (buffer_check(&name, err) < 0)
			return -1;
		scope.timeline = buffer_string(&name);
	}

	double complete = 0, incomplete = 0, suspect = 0;
	int64_t stuck_ns = 0;
	for (size_t i = 0; i < group->parts.count; i++) {
		complete += (double)group->parts.items[i]->complete;
		incomplete += (double)group->parts.items[i]->incomplete;
		suspect += (double)group->parts.items[i]->suspect;
		stuck_ns = MAX(stuck_ns, stuck_time(t, group->parts.items[i]));
	}
	if (run_metric(t->run, "gpu.jobs", scope, complete, "count", err) < 0 ||
	    run_metric(t->run, "gpu.incomplete", scope, incomplete, "count", err) < 0 ||
	    run_metric(t->run, "gpu.suspect", scope, suspect, "count", err) < 0)
		return -1;
	if ((stuck_ns || (!scope.timeline && !scope.process)) &&
	    run_metric(t->run, "gpu.stuck", scope, (double)stuck_ns, "ns", err) < 0)
		return -1;
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		if (put_stage(t, group, scope, stage, err) < 0)
			return -1;
	return 0;
}

int tally_finish(struct tally *t, struct error *err)
{
	const struct group *group;

	if (!(t->run->sink->wanted & TABLE_BIT(TABLE_METRICS)))
		return 0;
	t->window_ns = losses_window_ns(&t->run->losses, t->run->outcome.last_ns);
	map_for_each(&t->groups, group)
		if (put_group(t, group, err) < 0)
			return -1;
	return 0;
}
