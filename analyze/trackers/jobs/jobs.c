/* The job tracker: connects the steps that job.h lists, and puts the rows of gpu_jobs. */
#include "analyze/trackers/jobs/matcher.h"
#include "analyze/trackers/jobs/tally.h"
#include "analyze/trackers/jobs/timing.h"
#include "analyze/trackers/jobs/waits.h"
#include "analyze/trackers/tracker.h"

/* Jobs are published in order of their end, and few have lived longer than this. */
#define LONGEST_JOB_NS NS_PER_S

struct jobs {
	struct run *run;
	struct rings rings;
	struct in_flight in_flight;
	struct matcher matcher;
	struct waits waits;
	struct timing timing;
	struct tally tally;
	bool lacks_pids;
	bool has_requests, has_request_runs; /* of i915 */
};

static void jobs_deinit(void *tracker)
{
	struct jobs *j = tracker;

	in_flight_deinit(&j->in_flight);
	matcher_deinit(&j->matcher);
	waits_deinit(&j->waits);
	timing_deinit(&j->timing);
	tally_deinit(&j->tally);
	rings_deinit(&j->rings);
}

static const char *status_of(const struct job *job)
{
	static const char *const statuses[2][2] = { { "complete", "no_done" },
						    { "no_run", "no_run_no_done" } };

	return statuses[job_time(job->run_ns) == UNKNOWN][job_time(job->done_ns) == UNKNOWN];
}

static const char *submit_event_of(const struct job *job)
{
	if (job->submit_ns[BY_DRIVER] != UNKNOWN)
		return "driver";
	return job->submit_ns[BY_SCHEDULER] != UNKNOWN ? "scheduler" : NULL;
}

static int put_job(struct jobs *j, const struct job *job, const int64_t stages_ns[STAGE_COUNT],
		   struct error *err)
{
	static const char *const reasons[] = {
		[DOUBT_BEFORE_WINDOW] = "before_window",
		[DOUBT_OUT_OF_ORDER] = "out_of_order",
		[DOUBT_AMBIGUOUS_RING] = "ambiguous_ring",
		[DOUBT_LOST_EVENTS] = "lost_events",
		[DOUBT_LATE_END] = "late_end",
		[DOUBT_CLOCK] = "clock",
		[DOUBT_CANCELLED] = "cancelled",
	};

	return ROW_PUT(
		j->run->sink, err, gpu_jobs, .job_id = value_integer(job->id),
		.device = value_text(job->device), .timeline = value_text(job->clues.timeline),
		.context = job->fence.known ? value_bits(job->fence.context) : VALUE_NONE,
		.seqno = job->fence.known ? value_bits(job->fence.seqno) : VALUE_NONE,
		.pid = value_known(job->owner.pid), .tid = value_known(job->owner.tid),
		.process = value_text(job->owner.process), .thread = value_text(job->owner.thread),
		.submit_ns = value_known(job_time(job->submit_ns)),
		.run_ns = value_known(job_time(job->run_ns)),
		.start_ns = value_known(job->start_ns),
		.done_ns = value_known(job_time(job->done_ns)),
		.sw_queue_ns = value_known(stages_ns[STAGE_SW_QUEUE]),
		.hw_queue_ns = value_known(stages_ns[STAGE_HW_QUEUE]),
		.exec_ns = value_known(stages_ns[STAGE_EXEC]),
		.latency_ns = value_known(stages_ns[STAGE_LATENCY]),
		.status = value_text(status_of(job)),
		.suspect = value_integer(job->doubt != DOUBT_NONE),
		.suspect_reason = value_text(reasons[job->doubt]),
		.behind_job_id = value_known(job->behind_job_id),
		.blocked_ns = value_known(job->blocked_ns),
		.blocked_by = value_text(job->blocked_by), .batched = value_integer(job->batched),
		.reruns = value_integer(job->reruns),
		.submit_event = value_text(submit_event_of(job)),
		.exec_measured = value_integer(job->measured_ns != UNKNOWN),
		.dependency_ns = value_known(job->dependency_ns),
		.depends_on = value_text(job->depends_on));
}

static int publish(struct run *run, const struct job *job, struct error *err)
{
	const struct job_fact fact = {
		.id = job->id,
		.device = job->device,
		.timeline = job->clues.timeline,
		.fence = job->fence,
		.owner = job->owner,
		.submit_ns = job_time(job->submit_ns),
		.run_ns = job_time(job->run_ns),
		.start_ns = job->start_ns,
		.done_ns = job_time(job->done_ns),
		.blocked_ns = job->blocked_ns,
		.dependency_ns = job->dependency_ns,
		.blocked_by = job->blocked_by,
		.depends_on = job->depends_on,
		.reruns = job->reruns,
		.suspect = job->doubt != DOUBT_NONE,
	};

	if (PUBLISH(&run->facts.jobs, &fact, err) < 0)
		return -1;
	return reorder_advance(&run->reorder, fact.done_ns - LONGEST_JOB_NS, err);
}

static int close_job(struct jobs *j, struct job *job, struct error *err)
{
	/* A name may be logged a little after the thread's first event. */
	if (job->owner.tid != UNKNOWN && (!job->owner.process || job->owner.pid == UNKNOWN)) {
		struct identity now = run_identify(j->run, job->owner.tid);

		if (!job->owner.process || now.pid != UNKNOWN)
			job->owner = now;
		j->lacks_pids |= job->owner.pid == UNKNOWN && job->owner.process;
	}
	if (waits_close_job(&j->waits, job, err) < 0 || timing_take(&j->timing, job, err) < 0 ||
	    publish(j->run, job, err) < 0)
		return -1;

	int64_t submit_ns = job_time(job->submit_ns), run_ns = job_time(job->run_ns);
	int64_t done_ns = job_time(job->done_ns);
	const int64_t stages_ns[STAGE_COUNT] = {
		[STAGE_SW_QUEUE] = elapsed(submit_ns, run_ns),
		[STAGE_HW_QUEUE] = elapsed(run_ns, job->start_ns),
		[STAGE_EXEC] = job->measured_ns != UNKNOWN ? job->measured_ns
							   : elapsed(job->start_ns, done_ns),
		[STAGE_LATENCY] = elapsed(submit_ns, done_ns),
	};
	return tally_add(&j->tally, job, stages_ns, err) < 0 ? -1 : put_job(j, job, stages_ns, err);
}

static int close_settled(struct jobs *j, int64_t now_ns, struct error *err)
{
	for (struct job *job; (job = in_flight_settled(&j->in_flight, now_ns));) {
		if (close_job(j, job, err) < 0)
			return -1;
		in_flight_release(&j->in_flight, job);
	}
	return 0;
}

static int on_gpu_event(void *tracker, const struct gpu_event *event, struct error *err)
{
	struct jobs *j = tracker;

	if (event->role == ROLE_PREEMPT)
		return 0;
	j->has_requests |= event->is_request;
	j->has_request_runs |= event->is_request && event->role == ROLE_RUN;
	if (close_settled(j, event->ts_ns, err) < 0)
		return -1;
	if (event->role > ROLE_FENCE_INIT)
		return waits_take(&j->waits, event, err);
	return matcher_take(&j->matcher, event, err);
}

static int jobs_init(void *tracker, struct run *run, struct error *err)
{
	struct jobs *j = tracker;

	*j = (struct jobs){
		.run = run,
		.rings = { .run = run },
		.matcher = { .run = run, .rings = &j->rings, .in_flight = &j->in_flight },
		.waits = { .run = run, .in_flight = &j->in_flight },
		.timing = { .run = run, .rings = &j->rings },
	};
	in_flight_init(&j->in_flight, run);
	tally_init(&j->tally, run);
	return SUBSCRIBE(&run->facts.gpu_events, on_gpu_event, j, err) < 0 ? -1 : 1;
}

static int jobs_finish(void *tracker, struct error *err)
{
	struct jobs *j = tracker;

	if (close_settled(j, INT64_MAX, err) < 0 || waits_finish(&j->waits, err) < 0 ||
	    timing_finish(&j->timing, err) < 0)
		return -1;
	if (j->has_requests && !j->has_request_runs &&
	    run_note(
		    j->run, err, "jobs",
		    "i915 tells when a job runs only with CONFIG_DRM_I915_LOW_LEVEL_TRACEPOINTS; gpu_jobs still has who submitted what") <
		    0)
		return -1;
	if (j->lacks_pids &&
	    run_note(j->run, err, "jobs",
		     "where a submitter's process is not recorded, its thread's name stands in") <
		    0)
		return -1;
	return tally_finish(&j->tally, err);
}

const struct tracker_type jobs_tracker = {
	.size = sizeof(struct jobs),
	.init = jobs_init,
	.finish = jobs_finish,
	.deinit = jobs_deinit,
};
