/*
 * Dependencies and fence waits. Either may name a job's scheduled fence, whose context is one below
 * that of its finished fence. The names in wait events are not used: newer kernels print a
 * placeholder once the fence has signalled.
 *
 * Either may also name a point of a timeline syncobj, which is a fence of its own:
 *
 *   streamer   dma_fence_init          fence 900:7, of dma_fence_chain
 *   streamer   drm_sched_job_queue     fence 41:1
 *   game       drm_sched_job_queue     fence 31:8
 *   game       drm_sched_job_add_dep   fence 31:8 depends on 900:7
 *
 * The ioctl that submits a job also makes its points, so 900:7 stands for the job 41:1. Some
 * drivers make them before the submit event, as here, and the others after it.
 */
#include "analyze/trackers/jobs/waits.h"

#include "analyze/trackers/jobs/rings.h"
#include "format/gpu/catalogue.h"

#define MAX_DEPENDENCIES 1024
/* A point that is further from a submit event was made by another ioctl, and has no known job. */
#define SAME_IOCTL_NS NS_PER_MS
/* The scheduler takes less than this to hand a job that is ready to an idle ring. */
#define HANDOVER_NS (500 * NS_PER_US)

struct point {
	struct fence fence;
	int64_t ts_ns;
};

struct submitter {
	struct fence last_job;
	const char *last_timeline;
	int64_t last_submit_ns;
	ARRAY(struct point) points; /* made since then, for the job to come */
};

struct wait {
	struct fence fence; /* not known between waits */
	struct identity who;
	int64_t start_ns;
	struct past_job job;
};

void waits_deinit(struct waits *w)
{
	struct submitter *submitter;

	map_for_each(&w->submitters, submitter)
		free(submitter->points.items);
	map_deinit_free(&w->submitters);
	map_deinit_free(&w->threads);
	past_deinit(&w->past);
}

static bool points_follow_submit(const char *timeline)
{
	return timeline &&
	       gpu_catalogue_queue(bytes_of(timeline), (struct bytes){ 0 }).points_follow_submit;
}

static int tie_point(struct waits *w, struct fence point, struct fence job, struct error *err)
{
	return past_add(&w->past, (struct past_fence){ fence_key(point), true, { .fence = job } },
			err);
}

static int add_point(struct waits *w, const struct gpu_event *event, struct error *err)
{
	struct submitter *s = map_obtain(&w->submitters, (uint64_t)event->tid, sizeof(*s), err);

	if (!s)
		return -1;
	if (s->last_job.known && event->ts_ns - s->last_submit_ns <= SAME_IOCTL_NS &&
	    points_follow_submit(s->last_timeline))
		return tie_point(w, event->fence, s->last_job, err);
	if (s->points.count &&
	    event->ts_ns - s->points.items[s->points.count - 1].ts_ns > SAME_IOCTL_NS)
		s->points.count = 0;

	struct point *point = ARRAY_PUSH(&s->points, err);
	if (!point)
		return -1;
	*point = (struct point){ event->fence, event->ts_ns };
	return 0;
}

int waits_see_submit(struct waits *w, const struct gpu_event *event, struct error *err)
{
	struct submitter *s = map_obtain(&w->submitters, (uint64_t)event->tid, sizeof(*s), err);

	if (!s)
		return -1;
	s->last_job = event->fence;
	s->last_timeline = event->ring.timeline;
	s->last_submit_ns = event->ts_ns;
	if (!event->fence.known && event->address.known) {
		const struct job *job = in_flight_find(w->in_flight, event);

		if (job)
			s->last_job = job->fence;
	}
	if (!s->points.count)
		return 0;

	bool are_its_own = s->last_job.known && !points_follow_submit(s->last_timeline);
	for (size_t i = 0; are_its_own && i < s->points.count; i++)
		if (event->ts_ns - s->points.items[i].ts_ns <= SAME_IOCTL_NS &&
		    tie_point(w, s->points.items[i].fence, s->last_job, err) < 0)
			return -1;
	s->points.count = 0;
	return 0;
}

static struct past_job summary_of(const struct job *job)
{
	return (struct past_job){ job->id,
				  job->fence,
				  job->owner.process,
				  job_time(job->run_ns),
				  job_time(job->done_ns),
				  job->owner.pid,
				  job->purpose != NULL };
}

/* The job that @fence stands for. Its id is 0 if there is none. */
static struct past_job job_with(struct waits *w, struct fence fence)
{
	const struct past_fence *past = past_find(&w->past, fence);
	bool is_forgotten = false;

	if (past && past->is_point)
		fence = past->job.fence;
	for (int scheduled = 0; scheduled <= 1; scheduled++, fence.context++) {
		const struct job *job = in_flight_find_fence(w->in_flight, fence, NULL);

		if (job)
			return summary_of(job);
		past = past_find(&w->past, fence);
		if (past && !past->is_point)
			return past->job;
		is_forgotten |= past_has_forgotten(&w->past, fence);
	}
	w->forgotten += is_forgotten;
	return (struct past_job){ 0 };
}

/* The id of @on, for a row in the time window; NULL unless that job has a row too, or will. */
static struct value reference_to(struct waits *w, struct past_job on)
{
	if (!on.id || window_has_job(&w->run->window, on.id))
		return value_known(on.id ? on.id : UNKNOWN);

	struct job *job = in_flight_find_fence(w->in_flight, on.fence, NULL);

	if (!job || job->id != on.id)
		return VALUE_NONE;
	job->is_awaited = true;
	return window_overlaps(&w->run->window, job_life(job)) ? value_integer(on.id) : VALUE_NONE;
}

/* @job is NULL if the event, which is the latest of the run, fits none. */
static int put_dependency(struct waits *w, const struct job *job, struct fence fence,
			  struct past_job on, int64_t wait_ns, struct error *err)
{
	if (job ? !window_overlaps(&w->run->window, job_life(job))
		: !run_includes(w->run, w->run->outcome.last_ns))
		return 0;
	if (on.id)
		fence = on.fence;
	return ROW_PUT(w->run->sink, err, gpu_dependencies,
		       .job_id = value_known(job ? job->id : UNKNOWN),
		       .on_job_id = reference_to(w, on), .on_context = value_bits(fence.context),
		       .on_seqno = value_bits(fence.seqno), .wait_ns = value_known(wait_ns));
}

static int add_dependency(struct waits *w, const struct gpu_event *event, struct error *err)
{
	struct job *job = event->fence.known ? in_flight_find(w->in_flight, event)
					     : in_flight_find_queued(w->in_flight, event);
	struct past_job on = job_with(w, event->dependency);

	/* A job cannot wait for a point of its own, so another ioctl made this one. */
	if (job && on.id == job->id && fence_key(job->fence) != fence_key(event->dependency)) {
		on = (struct past_job){ 0 };
		if (tie_point(w, event->dependency, event->dependency, err) < 0)
			return -1;
	}

	struct fence fence = on.id ? on.fence : event->dependency;
	for (size_t i = 0; job && i < job->dependencies.count; i++) {
		if (fence_key(job->dependencies.items[i].fence) == fence_key(fence)) {
			job->dependencies.items[i].is_unmet |= event->is_unmet;
			return 0;
		}
	}
	if (!job || job->dependencies.count >= MAX_DEPENDENCIES) {
		w->untimed += job != NULL;
		return put_dependency(w, job, fence, on, UNKNOWN, err);
	}

	struct dependency *slot = ARRAY_PUSH(&job->dependencies, err);
	if (!slot)
		return -1;
	*slot = (struct dependency){ fence, event->is_unmet };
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

/* The scheduler ignores the fences of a job's own context, which runs in order anyway. */
static bool may_have_held(const struct waits *w, const struct job *job,
			  struct dependency dependency)
{
	if (job->fence.known && (uint32_t)(job->fence.context - dependency.fence.context) <= 1)
		return false;
	return dependency.is_unmet || !w->run->facts.has_unmet_dependencies;
}

/* Whether the job stayed in its queue with its engine idle and its known dependencies ready. */
static bool was_held_back(const struct waits *w, const struct job *job)
{
	int64_t submit_ns = job_time(job->submit_ns), run_ns = job_time(job->run_ns);

	if (!job->ring || elapsed(submit_ns, run_ns) == UNKNOWN ||
	    losses_possible(&w->run->losses, submit_ns, run_ns))
		return false;

	int64_t ready_ns = submit_ns + MAX(job->dependency_ns, 0);
	return run_ns - MAX(ready_ns, job->ring->engine->last_done_ns) > HANDOVER_NS;
}

int waits_close_job(struct waits *w, struct job *job, struct error *err)
{
	bool has_unexplained = false;

	if (w->run->facts.has_dependencies && !job->dependencies.count)
		job->dependency_ns = 0;
	for (size_t i = 0; i < job->dependencies.count; i++) {
		struct dependency dependency = job->dependencies.items[i];
		struct past_job on = job_with(w, dependency.fence);
		int64_t wait_ns = wait_for(job, on);

		has_unexplained |= wait_ns == UNKNOWN && may_have_held(w, job, dependency);
		if (wait_ns > job->dependency_ns) {
			job->dependency_ns = wait_ns;
			job->depends_on = wait_ns ? on.process : NULL;
			job->depends_on_pid = on.pid;
			job->depends_on_driver = on.is_drivers;
		}
		if (put_dependency(w, job, dependency.fence, on, wait_ns, err) < 0)
			return -1;
	}
	if (has_unexplained && was_held_back(w, job)) {
		job->dependency_ns = job_time(job->run_ns) - job_time(job->submit_ns);
		job->depends_on = NULL;
		job->depends_on_pid = UNKNOWN;
		job->depends_on_driver = false;
	}
	if (!job->fence.known ||
	    (!w->run->facts.has_dependencies && !w->run->facts.has_fence_waits))
		return 0;
	return past_add(&w->past,
			(struct past_fence){ fence_key(job->fence), false, summary_of(job) }, err);
}

static int end_wait(struct waits *w, struct wait *wait, int64_t end_ns, struct error *err)
{
	if (!wait->fence.known)
		return 0;
	wait->fence.known = false;

	/* A wait that is over before the window must not keep its job there. */
	bool is_early = end_ns != UNKNOWN && end_ns < w->run->window.from_ns;

	return ROW_PUT(
		w->run->sink, err, fence_waits, .start_ns = value_integer(wait->start_ns),
		.duration_ns = value_known(elapsed(wait->start_ns, end_ns)),
		.pid = value_known(wait->who.pid), .tid = value_known(wait->who.tid),
		.process = value_text(wait->who.process), .thread = value_text(wait->who.thread),
		.context = value_bits(wait->fence.context), .seqno = value_bits(wait->fence.seqno),
		.job_id = is_early ? VALUE_NONE : reference_to(w, wait->job));
}

int waits_take(struct waits *w, const struct gpu_event *event, struct error *err)
{
	if (event->role == ROLE_FENCE_INIT)
		return add_point(w, event, err);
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

	*wait = (struct wait){ event->fence, run_identify(w->run, event->tid), event->ts_ns,
			       job_with(w, event->fence) };
	return 0;
}

int waits_finish(struct waits *w, struct error *err)
{
	struct wait *wait;

	map_for_each(&w->threads, wait)
		if (end_wait(w, wait, UNKNOWN, err) < 0)
			return -1;
	if (w->forgotten &&
	    run_note(
		    w->run, err, NOTE_LIMIT,
		    "some dependencies or fence waits name a GPU job that ended too many jobs earlier to be remembered, so they are not tied to it") <
		    0)
		return -1;
	if (!w->untimed)
		return 0;
	return run_note(
		w->run, err, NOTE_LIMIT,
		"a GPU job has more than %d dependencies; the others have no wait_ns, and its dependency_ns may be too low",
		MAX_DEPENDENCIES);
}
