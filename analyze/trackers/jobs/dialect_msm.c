/*
 * msm's submits, which it numbers itself, and whose execution the GPU times. A worker retires them
 * some time after the interrupt, so that event yields to the fence's signal and the scheduler's.
 */
#include "analyze/trackers/jobs/dialect.h"

/* As the driver names the ring's scheduler. */
static int name_ring(const struct optional_id *numbers, struct run *run, struct job_event *event,
		     struct error *err)
{
	event->ring.timeline = dialect_name(run, "ring", numbers[SLOT_ENGINE].value, err);
	return event->ring.timeline ? 1 : -1;
}

#define COMMON [SLOT_DRIVER_ID] = "id", [SLOT_ENGINE] = "ringid"

const struct dialect_rule msm_dialect[] = {
	{ "msm_gpu_submit", ROLE_SUBMIT, WITNESS_DRIVER, { COMMON }, name_ring },
	{ "msm_gpu_submit_flush", ROLE_RUN, WITNESS_DRIVER, { COMMON }, name_ring },
	{ "msm_gpu_submit_retired",
	  ROLE_DONE,
	  WITNESS_SCHEDULER,
	  { COMMON, [SLOT_MEASURED_NS] = "elapsed" },
	  name_ring },
	{ 0 },
};
