/*
 * amdgpu's two events, from Linux 4.12 on. Up to 5.4 ring_name is the ring's address, which tells
 * two GPUs apart. The job id went in 6.17. The `fence` field is never filled in.
 */
#include "analyze/trackers/jobs/dialect.h"

#define FIELDS                                                                                    \
	{                                                                                         \
		[SLOT_CONTEXT] = "context", [SLOT_SEQNO] = "seqno", [SLOT_TIMELINE] = "timeline", \
		[SLOT_RING_JOB_ID] = "?sched_job_id", [SLOT_RING_ADDRESS] = "?ring_name",         \
	}

const struct dialect_rule amdgpu_dialect[] = {
	{ "amdgpu_cs_ioctl", ROLE_SUBMIT, WITNESS_DRIVER, .fields = FIELDS },
	{ "amdgpu_sched_run_job", ROLE_RUN, WITNESS_DRIVER, .fields = FIELDS },
	{ 0 },
};
