/*
 * Chooses GPU events by what a machine has, never by its kernel's version: vendor kernels and
 * out-of-tree drivers mix eras. Nothing here touches a file.
 */
#include "record/trace/gpu_choice.h"

#include "format/ftrace/field_line.h"

#define SCHEDULER_FENCES "driver == \"drm_sched\" || driver == \"amd_sched\""
/* The analyzer needs hardware fences to tell two GPUs apart, and to spot cancelled jobs. */
#define AMDGPU_FENCES SCHEDULER_FENCES " || driver == \"amdgpu\""
#define I915_FENCES "driver == \"i915\""

static const struct {
	const char *name;
	enum gpu_events set;
} known_events[] = {
	{ "amdgpu_cs_ioctl", GPU_AMDGPU },
	{ "amdgpu_sched_run_job", GPU_AMDGPU },
	{ "amd_sched_job", GPU_SCHED_BY_ADDRESS },
	{ "amd_sched_process_job", GPU_SCHED_BY_ADDRESS },
	{ "drm_sched_job", GPU_SCHED_BY_ADDRESS },
	{ "drm_run_job", GPU_SCHED_BY_ADDRESS },
	{ "drm_sched_process_job", GPU_SCHED_BY_ADDRESS },
	{ "drm_sched_job_queue", GPU_SCHED_BY_FENCE },
	{ "drm_sched_job_run", GPU_SCHED_BY_FENCE },
	{ "drm_sched_job_done", GPU_SCHED_BY_FENCE },
	{ "i915_request_add", GPU_I915_ADD },
	{ "i915_request_in", GPU_I915_IN_OUT },
	{ "i915_request_out", GPU_I915_IN_OUT },
	{ "i915_request_retire", GPU_I915_RETIRE },
	{ "msm_gpu_submit", GPU_MSM },
	{ "msm_gpu_submit_flush", GPU_MSM },
	{ "msm_gpu_submit_retired", GPU_MSM },
	{ "dma_fence_signaled", GPU_SIGNAL },
	{ "fence_signaled", GPU_SIGNAL },
	{ "dma_fence_init", GPU_FENCE_INIT },
	{ "fence_init", GPU_FENCE_INIT },
	{ "drm_sched_job_wait_dep", GPU_DEPS_BY_ADDRESS },
	{ "drm_sched_job_add_dep", GPU_DEPS_BY_FENCE },
	{ "dma_fence_wait_start", GPU_WAITS },
	{ "dma_fence_wait_end", GPU_WAITS },
	{ "fence_wait_start", GPU_WAITS },
	{ "fence_wait_end", GPU_WAITS },
	{ "i915_request_wait_begin", GPU_WAITS },
	{ "i915_request_wait_end", GPU_WAITS },
};

/* As sysfs names them. msm's DRM device belongs to its display driver, where there is one. */
static const char *const scheduler_drivers[] = {
	"adreno", "asahi",   "etnaviv",	 "lima",    "msm",     "msm_dpu", "msm_mdp",
	"mdp4",	  "nouveau", "panfrost", "panthor", "powervr", "v3d",	  "xe",
};

unsigned gpu_events_of(struct bytes name)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_events); i++) {
		if (bytes_is(name, known_events[i].name))
			return known_events[i].set;
	}
	return 0;
}

static bool find_field(struct bytes format, const char *name, struct field_line *ret)
{
	while (format.size) {
		if (field_line_parse(bytes_trim(bytes_split(&format, '\n')), ret) &&
		    bytes_is(ret->name, name))
			return true;
	}
	return false;
}

static bool has_text_field(struct bytes format, const char *name)
{
	struct field_line field;

	return find_field(format, name, &field) &&
	       (field.is_array || field_line_type_has(&field, "__data_loc") ||
		field_line_type_has(&field, "__rel_loc"));
}

void gpu_facts_add_event(struct gpu_facts *facts, struct bytes name, struct bytes format)
{
	unsigned set = gpu_events_of(name);
	struct field_line field;

	facts->present |= set;
	if (set == GPU_AMDGPU)
		facts->amdgpu_has_job_id |= find_field(format, "sched_job_id", &field);
	if (bytes_is(name, "drm_sched_job") || bytes_is(name, "amd_sched_job"))
		facts->ring_name_is_address |= !has_text_field(format, "name");
}

void gpu_facts_add_driver(struct gpu_facts *facts, struct bytes driver)
{
	for (size_t i = 0; i < ARRAY_SIZE(scheduler_drivers); i++)
		facts->other_scheduler_gpu |= bytes_is(driver, scheduler_drivers[i]);
}

static const char *signal_filter(bool amdgpu, bool scheduler, bool i915)
{
	if (amdgpu)
		return i915 ? AMDGPU_FENCES " || " I915_FENCES : AMDGPU_FENCES;
	if (scheduler)
		return i915 ? SCHEDULER_FENCES " || " I915_FENCES : SCHEDULER_FENCES;
	return i915 ? I915_FENCES : NULL;
}

struct gpu_choice gpu_choose(const struct gpu_facts *facts, bool deps)
{
	unsigned present = facts->present;
	/* The fence-keyed scheduler has no job ids: an amdgpu with them brought its own. */
	bool amdgpu = (present & GPU_AMDGPU) &&
		      (!(present & GPU_SCHED_BY_FENCE) || facts->amdgpu_has_job_id);
	/* Whether there are jobs that only the pointer-keyed events show. */
	bool by_address =
		(present & GPU_SCHED_BY_ADDRESS) && (!amdgpu || facts->other_scheduler_gpu);
	bool i915 = present & GPU_I915_ADD;
	const char *filter = signal_filter(amdgpu, by_address && facts->ring_name_is_address, i915);
	unsigned events = GPU_SCHED_BY_FENCE | GPU_MSM;

	if (amdgpu)
		events |= GPU_AMDGPU;
	if (by_address)
		events |= GPU_SCHED_BY_ADDRESS;
	if (i915)
		events |= GPU_I915_ADD |
			  (present & GPU_I915_IN_OUT ? GPU_I915_IN_OUT : GPU_I915_RETIRE);
	if (filter)
		events |= GPU_SIGNAL;
	if (deps)
		events |= GPU_DEPS_EVENTS | GPU_SCHED_BY_ADDRESS;
	/* A wait names a context and seqno, which the pointer-keyed events lack. */
	if (deps && by_address)
		events |= GPU_FENCE_INIT;
	return (struct gpu_choice){ events & present, filter };
}

const char *gpu_choice_filter(const struct gpu_choice *choice, struct bytes system,
			      struct bytes name)
{
	unsigned set = gpu_events_of(name) & choice->events;

	/* Elsewhere it may be a probe that stands in, with driver names of its own. */
	if (!bytes_is(system, "dma_fence"))
		return NULL;
	if (set == GPU_SIGNAL)
		return choice->signal_filter;
	return set == GPU_FENCE_INIT ? SCHEDULER_FENCES : NULL;
}
