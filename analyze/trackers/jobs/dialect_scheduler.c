/*
 * The DRM scheduler's events, which every driver built on it emits. Up to Linux 6.16 they name a
 * job by the address of its finished fence, and before 5.19 `name` is a pointer, of no use offline.
 * From 6.17 they give the fence's context and seqno, and the device.
 */
#include "analyze/trackers/jobs/dialect.h"

#define BY_ADDRESS                                                                               \
	{                                                                                        \
		[SLOT_ADDRESS] = "fence", [SLOT_RING_JOB_ID] = "?id", [SLOT_TIMELINE] = "?name", \
	}
#define FENCE [SLOT_CONTEXT] = "fence_context", [SLOT_SEQNO] = "fence_seqno"
#define BY_FENCE                                                         \
	{                                                                \
		FENCE, [SLOT_TIMELINE] = "?name", [SLOT_DEVICE] = "?dev" \
	}
#define DEPENDENCY [SLOT_DEPENDENCY_CONTEXT] = "ctx", [SLOT_DEPENDENCY_SEQNO] = "seqno"

const struct dialect_rule scheduler_dialect[] = {
	{ "amd_sched_job", ROLE_SUBMIT, WITNESS_SCHEDULER, .fields = BY_ADDRESS },
	{ "amd_sched_process_job", ROLE_DONE, WITNESS_SCHEDULER, .fields = BY_ADDRESS },
	{ "drm_sched_job", ROLE_SUBMIT, WITNESS_SCHEDULER, .fields = BY_ADDRESS },
	{ "drm_run_job", ROLE_RUN, WITNESS_SCHEDULER, .fields = BY_ADDRESS },
	{ "drm_sched_process_job", ROLE_DONE, WITNESS_SCHEDULER, .fields = BY_ADDRESS },
	{ "drm_sched_job_queue", ROLE_SUBMIT, WITNESS_SCHEDULER, .fields = BY_FENCE },
	{ "drm_sched_job_run", ROLE_RUN, WITNESS_SCHEDULER, .fields = BY_FENCE },
	{ "drm_sched_job_done", ROLE_DONE, WITNESS_SCHEDULER, .fields = BY_FENCE },
	{ "drm_sched_job_wait_dep", ROLE_DEPENDENCY, WITNESS_SCHEDULER,
	  .fields = { [SLOT_RING_JOB_ID] = "id", [SLOT_TIMELINE] = "?name", DEPENDENCY } },
	{ "drm_sched_job_add_dep", ROLE_DEPENDENCY, WITNESS_SCHEDULER,
	  .fields = { FENCE, DEPENDENCY } },
	{ "drm_sched_job_unschedulable", ROLE_DEPENDENCY, WITNESS_SCHEDULER,
	  .fields = { FENCE, DEPENDENCY } },
	{ 0 },
};
