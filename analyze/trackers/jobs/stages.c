/*
 * Submit, run and end are measured, and only the start is estimated. So doubt about the start
 * leaves the latency and the software queue as they are, and makes a range of the two stages around
 * it. A job that was run at 3 ms and ended at 11 ms executed for somewhere from 0 to 8 ms.
 */
#include "analyze/trackers/jobs/stages.h"

static void make_sure(struct stage_time *time)
{
	time->low_ns = time->high_ns = time->value_ns;
	time->is_sure = time->value_ns != UNKNOWN;
}

static void bound(struct stage_time *time, int64_t low_ns, int64_t high_ns)
{
	if (high_ns != UNKNOWN)
		*time = (struct stage_time){ time->value_ns, low_ns, high_ns, false };
}

static void bound_finished(const struct job *job, struct stage_time times[STAGE_COUNT])
{
	int64_t run_ns = job_time(job->run_ns), done_ns = job_time(job->done_ns);
	int64_t on_ring_ns = elapsed(run_ns, done_ns);

	make_sure(&times[STAGE_SW_QUEUE]);
	if (job->doubts & DOUBT_LATE_END)
		bound(&times[STAGE_LATENCY], 0, times[STAGE_LATENCY].value_ns);
	else
		make_sure(&times[STAGE_LATENCY]);

	if (!job->doubts || job->measured_ns != UNKNOWN) {
		make_sure(&times[STAGE_HW_QUEUE]);
		make_sure(&times[STAGE_EXEC]);
	} else {
		bound(&times[STAGE_HW_QUEUE], 0, on_ring_ns);
		bound(&times[STAGE_EXEC], 0, on_ring_ns);
	}
}

/* What it had taken when the run ended stands for what it took in the end. */
static void bound_unfinished(const struct job *job, int64_t last_ns,
			     struct stage_time times[STAGE_COUNT])
{
	int64_t held_ns = elapsed(job->holds_from_ns, last_ns);
	int64_t age_ns = elapsed(job_time(job->submit_ns), last_ns);

	bound(&times[STAGE_EXEC], job->holds_alone ? held_ns : 0, held_ns);
	bound(&times[STAGE_LATENCY], age_ns, age_ns);
}

void stages_of(const struct job *job, const struct losses *losses, int64_t last_ns,
	       struct stages *ret)
{
	int64_t submit_ns = job_time(job->submit_ns), run_ns = job_time(job->run_ns);
	int64_t done_ns = job_time(job->done_ns);
	const int64_t values_ns[STAGE_COUNT] = {
		[STAGE_SW_QUEUE] = elapsed(submit_ns, run_ns),
		[STAGE_HW_QUEUE] = elapsed(run_ns, job->start_ns),
		[STAGE_EXEC] = job->measured_ns != UNKNOWN ? job->measured_ns
							   : elapsed(job->start_ns, done_ns),
		[STAGE_LATENCY] = elapsed(submit_ns, done_ns),
	};
	bool executed = done_ns != UNKNOWN && !job->killed &&
			!(job->doubts & (DOUBT_CLOCK | DOUBT_CANCELLED));

	for (size_t i = 0; i < STAGE_COUNT; i++)
		ret->times[i] = (struct stage_time){ values_ns[i], UNKNOWN, UNKNOWN, false };
	ret->counts = executed && job_begin_ns(job) >= losses->window_from_ns;
	ret->held = (struct span){ 0 };
	if (ret->counts)
		bound_finished(job, ret->times);
	if (executed && run_ns != UNKNOWN && !(job->doubts & DOUBT_LATE_END)) {
		bool start_is_sure = !job->doubts || job->measured_ns != UNKNOWN;

		ret->held = (struct span){ start_is_sure ? MAX(job->start_ns, run_ns) : run_ns,
					   done_ns };
	}
	if (job->holds_from_ns) {
		bound_unfinished(job, last_ns, ret->times);
		ret->held = (struct span){ job->holds_from_ns, last_ns };
	}
}
