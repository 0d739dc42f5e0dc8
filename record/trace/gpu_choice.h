/* Which GPU events to record: the fewest that give complete jobs, as each costs the workload. */
#pragma once

#include "format/base/bytes.h"

/* Events that are chosen together. A set of them is an unsigned. */
enum gpu_events {
	GPU_AMDGPU = 1 << 0,
	GPU_SCHED_BY_ADDRESS = 1 << 1, /* up to Linux 6.16 */
	GPU_SCHED_BY_FENCE = 1 << 2,
	GPU_I915_ADD = 1 << 3,
	GPU_I915_IN_OUT = 1 << 4,
	GPU_I915_RETIRE = 1 << 5,
	GPU_MSM = 1 << 6,
	GPU_SIGNAL = 1 << 7,
	GPU_FENCE_INIT = 1 << 8,
	GPU_DEPS_BY_ADDRESS = 1 << 9,
	GPU_DEPS_BY_FENCE = 1 << 10,
	GPU_WAITS = 1 << 11,
};

#define GPU_JOB_EVENTS                                                                             \
	(GPU_AMDGPU | GPU_SCHED_BY_ADDRESS | GPU_SCHED_BY_FENCE | GPU_I915_ADD | GPU_I915_IN_OUT | \
	 GPU_I915_RETIRE | GPU_MSM)
#define GPU_DEPS_EVENTS (GPU_DEPS_BY_ADDRESS | GPU_DEPS_BY_FENCE | GPU_WAITS)

/* Zeroed, a machine with no GPU and no events. */
struct gpu_facts {
	unsigned present;
	bool amdgpu_has_job_id;
	bool ring_name_is_address; /* in the scheduler's events */
	bool other_scheduler_gpu;  /* one that uses the DRM scheduler, and is not amdgpu's */
};

struct gpu_choice {
	unsigned events;
	const char *signal_filter; /* the signals that are of use, in tracefs's filter syntax */
};

/* The member of enum gpu_events that the event @name belongs to, in whatever system; or 0. */
unsigned gpu_events_of(struct bytes name);

/* @format is the text of the event's format file. */
void gpu_facts_add_event(struct gpu_facts *facts, struct bytes name, struct bytes format);
void gpu_facts_add_driver(struct gpu_facts *facts, struct bytes driver);

/* @deps adds dependencies and waits. */
struct gpu_choice gpu_choose(const struct gpu_facts *facts, bool deps);
/* The filter for a chosen event, or NULL. */
const char *gpu_choice_filter(const struct gpu_choice *choice, struct bytes system,
			      struct bytes name);
