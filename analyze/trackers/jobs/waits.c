/*
 * Dependencies and fence waits. Either may name a job's scheduled fence, whose context is one below
 * that of its finished fence. The names in wait events are not used: newer kernels print a
 * placeholder once the fence has signalled.
 */
#include "analyze/trackers/jobs/waits.h"

#define PAST_JOBS 16384
#define MAX_DEPENDENCIES 1024

struct past_job {
	int64_t id; /* 0: none */
	struct fence fence;
	const char *process;
	int64_t run_ns;
	int64_t done_ns;
};

struct wait {
	struct fence fence; /* not known between waits */
	struct identity who;
	int64_t start_ns;
	int64_t job_id;
};

void waits_deinit(struct waits *w)
{
	map_deinit_free(&w->threads);
	free(w->past);
}

static struct past_job summary_of(const struct job *job)
{
	return (struct past_job){ job->id, job->fence, job->owner.process, job_time(job->run_ns),
				  job_time(job->done_ns) };
}

static struct past_job *slot_of(const struct waits *w, struct fence fence)
{
	return &w->past[(hash_u64(fence.context & UINT32_MAX) + fence.seqno) % PAST_JOBS];
}

static struct past_job job_with(const struct waits *w, struct fence fence)
{
	for (int scheduled = 0; scheduled <= 1; scheduled++, fence.context++) {
		const struct job *job = in_flight_find_fence(w->in_flight, fence, NULL);

		if (job)
			return summary_of(job);
		if (w->past && slot_of(w, fence)->id &&
		    fence_key(slot_of(w, fence)->fence) == fence_key(fence))
			return *slot_of(w, fence);
	}
	return (struct past_job){ 0 };
}

static int put_dependency(struct waits *w, int64_t job_id, struct fence fence, struct past_job on,
			  int64_t wait_ns, struct error *err)
{
	if (on.id)
		fence = on.fence;
	return ROW_PUT(w->run->sink, err, gpu_dependencies, .job_id = value_known(job_id),
		       .on_job_id = value_known(on.id ? on.id : UNKNOWN),
		       .on_context = value_bits(fence.context), .on_seqno = value_bits(fence.seqno),
		       .wait_ns = value_known(wait_ns));
}

static int add_dependency(struct waits *w, const struct gpu_event *event, struct error *err)
{
	struct job *job = event->fence.known ? in_flight_find(w->in_flight, event)
					     : in_flight_find_queued(w->in_flight, event);
	struct past_job on = job_with(w, event->dependency);
	struct fence fence = on.id ? on.fence : event->dependency;

	if (!job || job->dependencies.count >= MAX_DEPENDENCIES)
		return put_dependency(w, job ? job->id : UNKNOWN, fence, on, UNKNOWN, err);
	for (size_t i = 0; i < job->dependencies.count; i++)
		if (fence_key(job->dependencies.items[i]) == fence_key(fence))
			return 0;

	struct fence *slot = ARRAY_PUSH(&job->dependencies, err);
	if (!slot)
		return -1;
	*slot = fence;
	return 0;
}

/* On one ring the scheduler waits only until the other job is run, and leaves the rest to order. */
static int64_t wait_for(const struct job *job, struct past_job on)
{
	int64_t submit_ns = job_time(job->submit_ns), run_ns = job_time(job->run_ns);
	int64_t ready_ns = on.done_ns != UNKNOWN && on.done_ns <= run_ns ? on.done_ns : on.run_ns;

	if (!on.id || submit_ns == UNKNOWN || ready_ns == UNKNOWN || ready_ns > run_ns)
		return UNKNOWN;
	return MAX(ready_ns - submit_ns, 0);
}

int waits_close_job(struct waits *w, struct job *job, struct error *err)
{
	if (w->run->facts.has_dependencies && !job->dependencies.count)
		job->dependency_ns = 0;
	for (size_t i = 0; i < job->dependencies.count; i++) {
		struct past_job on = job_with(w, job->dependencies.items[i]);
		int64_t wait_ns = wait_for(job, on);

		if (wait_ns > job->dependency_ns) {
			job->dependency_ns = wait_ns;
			job->depends_on = wait_ns ? on.process : NULL;
		}
		if (put_dependency(w, job->id, job->dependencies.items[i], on, wait_ns, err) < 0)
			return -1;
	}
	if (!job->fence.known ||
	    (!w->run->facts.has_dependencies && !w->run->facts.has_fence_waits))
		return 0;
	if (!w->past && !(w->past = allocate(PAST_JOBS, sizeof(*w->past), err)))
		return -1;
	*slot_of(w, job->fence) = summary_of(job);
	return 0;
}

static int end_wait(struct waits *w, struct wait *wait, int64_t end_ns, struct error *err)
{
	if (!wait->fence.known)
		return 0;
	wait->fence.known = false;
	return ROW_PUT(w->run->sink, err, fence_waits, .start_ns = value_integer(wait->start_ns),
		       .duration_ns = value_known(elapsed(wait->start_ns, end_ns)),
		       .pid = value_known(wait->who.pid), .tid = value_known(wait->who.tid),
		       .process = value_text(wait->who.process),
		       .thread = value_text(wait->who.thread),
		       .context = value_bits(wait->fence.context),
		       .seqno = value_bits(wait->fence.seqno), .job_id = value_known(wait->job_id));
}

int waits_take(struct waits *w, const struct gpu_event *event, struct error *err)
{
	if (event->role == ROLE_DEPENDENCY)
		return add_dependency(w, event, err);
	if (!(w->run->sink->wanted & TABLE_BIT(TABLE_FENCE_WAITS)))
		return 0;

	struct wait *wait = map_obtain(&w->threads, (uint64_t)event->tid, sizeof(*wait), err);
	if (!wait)
		return -1;

	bool same = wait->fence.known && fence_key(wait->fence) == fence_key(event->fence) &&
		    !losses_touch(&w->run->losses, wait->start_ns, event->ts_ns);
	if (event->role == ROLE_WAIT_END)
		return end_wait(w, wait, same ? event->ts_ns : UNKNOWN, err);
	if (same) /* i915's own event, inside the fence's */
		return 0;
	if (end_wait(w, wait, UNKNOWN, err) < 0)
		return -1;

	int64_t job_id = job_with(w, event->fence).id;
	*wait = (struct wait){ event->fence, run_identify(w->run, event->tid), event->ts_ns,
			       job_id ? job_id : UNKNOWN };
	return 0;
}

int waits_finish(struct waits *w, struct error *err)
{
	struct wait *wait;

	map_for_each(&w->threads, wait)
		if (end_wait(w, wait, UNKNOWN, err) < 0)
			return -1;
	return 0;
}
