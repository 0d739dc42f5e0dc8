/*
 * The DRM scheduler's events, which every driver that is built on it emits. Up to Linux 6.16 they
 * name a job by the address of its finished fence, and before 5.19 `name` is a pointer, which is of
 * no use offline. From 6.17 they give the fence's context and seqno, and the device.
 */
#include "format/gpu/driver.h"

/* clang-format off */
#define BY_ADDRESS { [SLOT_ADDRESS] = "fence", [SLOT_RING_JOB_ID] = "?id", [SLOT_TIMELINE] = "?name" }
#define FENCE [SLOT_CONTEXT] = "fence_context", [SLOT_SEQNO] = "fence_seqno"
#define BY_FENCE { FENCE, [SLOT_TIMELINE] = "?name", [SLOT_DEVICE] = "?dev", [SLOT_CLIENT_ID] = "?client_id" }
#define DEPENDENCY [SLOT_DEPENDENCY_CONTEXT] = "ctx", [SLOT_DEPENDENCY_SEQNO] = "seqno"

static const struct gpu_rule rules[] = {
	{ "amd_sched_job", ROLE_SUBMIT, BY_SCHEDULER, .fields = BY_ADDRESS },
	{ "amd_sched_process_job", ROLE_DONE, BY_SCHEDULER, .fields = BY_ADDRESS },
	{ "drm_sched_job", ROLE_SUBMIT, BY_SCHEDULER, .fields = BY_ADDRESS },
	{ "drm_run_job", ROLE_RUN, BY_SCHEDULER, .fields = BY_ADDRESS },
	{ "drm_sched_process_job", ROLE_DONE, BY_SCHEDULER, .fields = BY_ADDRESS },
	{ "drm_sched_job_queue", ROLE_SUBMIT, BY_SCHEDULER, .fields = BY_FENCE },
	{ "drm_sched_job_run", ROLE_RUN, BY_SCHEDULER, .fields = BY_FENCE },
	{ "drm_sched_job_done", ROLE_DONE, BY_SCHEDULER, .fields = BY_FENCE },
	{ "drm_sched_job_wait_dep", ROLE_DEPENDENCY, BY_SCHEDULER,
	  .fields = { [SLOT_RING_JOB_ID] = "id", [SLOT_TIMELINE] = "?name", DEPENDENCY }, .is_unmet = true },
	{ "drm_sched_job_add_dep", ROLE_DEPENDENCY, BY_SCHEDULER, .fields = { FENCE, DEPENDENCY } },
	{ "drm_sched_job_unschedulable", ROLE_DEPENDENCY, BY_SCHEDULER, .fields = { FENCE, DEPENDENCY },
	  .is_unmet = true },
	{ 0 },
};

#define RING_TEXT "ring={n name}, job count:{u job_count}, hw job count:{d hw_job_count}"
#define ADDRESS_PATTERNS { \
	"entity={p entity}, id={u id}, fence={p fence}, " RING_TEXT, \
	"entity={p entity}, sched job={p sched_job}, fence={p fence}, " RING_TEXT }
#define FENCE_TEXT "fence={u fence_context}:{u fence_seqno}"
#define FENCE_PATTERNS { "dev={s dev}, " FENCE_TEXT ", " RING_TEXT ", client_id:{u client_id}" }

static const struct text_form text_forms[] = {
	{ "gpu_sched", "amd_sched_job", ADDRESS_PATTERNS },
	{ "gpu_sched", "amd_sched_process_job", { "fence={p fence} signaled" } },
	{ "gpu_scheduler", "drm_sched_job", ADDRESS_PATTERNS },
	{ "gpu_scheduler", "drm_run_job", ADDRESS_PATTERNS },
	{ "gpu_scheduler", "drm_sched_process_job", { "fence={p fence} signaled" } },
	{ "gpu_scheduler", "drm_sched_job_wait_dep",
	  { "job ring={n name}, id={u id}, depends fence={p fence}, context={u ctx}, seq={u seqno}" } },
	{ "gpu_scheduler", "drm_sched_job_queue", FENCE_PATTERNS },
	{ "gpu_scheduler", "drm_sched_job_run", FENCE_PATTERNS },
	{ "gpu_scheduler", "drm_sched_job_done", { FENCE_TEXT " signaled" } },
	{ "gpu_scheduler", "drm_sched_job_add_dep", { FENCE_TEXT " depends on fence={u ctx}:{u seqno}" } },
	{ "gpu_scheduler", "drm_sched_job_unschedulable",
	  { FENCE_TEXT " depends on unsignalled fence={u ctx}:{u seqno}" } },
	{ 0 },
};
/* clang-format on */

/*
 * Drivers that give one name to many queues, which run side by side. amdxdna drives an NPU. Older
 * versions of panfrost call all their job slots pan_js.
 */
static const struct named_queue queues[] = {
	{ "nouveau_sched", { .engine = "nouveau_sched" } },
	{ "pvr-queue", { .engine = "pvr-queue", .points_follow_submit = true } },
	{ "asahi_sched", { .engine = "asahi_sched" } },
	{ "amdxdna_js",
	  { .engine = "amdxdna_js", .is_off_gpu = true, .points_follow_submit = true } },
	{ "pan_js", { .engine = "pan_js" } },
	{ "v3d_cpu", { .is_off_gpu = true } },
	{ 0 },
};

static enum fence_owner own_fence(struct bytes driver)
{
	return bytes_is(driver, "drm_sched") || bytes_is(driver, "amd_sched") ? FENCE_OF_SCHEDULER
									      : FENCE_OF_OTHER;
}

/* The ids of DRM clients start at 1. Drivers give 0 to the jobs that they make themselves. */
static const char *purpose(uint64_t client)
{
	return client ? NULL : "other";
}

/*
 * A job that is killed in its queue has no done event, and only the signal of its fence shows the
 * end. A worker does that, so the signals in hard interrupts (bit 3 of the flags) are not needed.
 */
#define KILLED_FENCES "(driver == \"drm_sched\" && !(common_flags & 8))"
#define POINT_FENCES "driver == \"dma_fence_chain\""
#define DEPENDENCIES "drm_sched_job_wait_dep drm_sched_job_add_dep drm_sched_job_unschedulable"
#define SUBMITS_BY_ADDRESS "drm_sched_job amd_sched_job"
#define EVENTS_BY_ADDRESS \
	SUBMITS_BY_ADDRESS " drm_run_job drm_sched_process_job amd_sched_process_job"
/* Drivers on the scheduler that need no file of their own, as sysfs names them. */
#define PLAIN_DRIVERS "asahi etnaviv lima nouveau panfrost panthor powervr v3d xe"

static void choose(struct gpu_survey *s)
{
	/* Whether there are jobs that only the events up to Linux 6.16 show. */
	bool by_address = gpu_survey_has(s, EVENTS_BY_ADDRESS) &&
			  (!s->driver_reports_jobs || s->needs_scheduler ||
			   gpu_survey_has_driver(s, PLAIN_DRIVERS));

	gpu_survey_choose(s, "drm_sched_job_queue drm_sched_job_run drm_sched_job_done");
	if (gpu_survey_has(s, "drm_sched_job_queue"))
		gpu_survey_want_fences(s->signal_clauses, KILLED_FENCES);
	if (by_address || s->wants_dependencies)
		gpu_survey_choose(s, EVENTS_BY_ADDRESS);
	/* Where those events do not name the ring, the signals do. */
	if (by_address && !gpu_survey_has_text(s, SUBMITS_BY_ADDRESS, "name"))
		gpu_survey_want_fences(s->signal_clauses, SCHEDULER_FENCES);
	if (!s->wants_dependencies)
		return;
	gpu_survey_choose(s, DEPENDENCIES);
	if (gpu_survey_has(s, DEPENDENCIES))
		gpu_survey_want_fences(s->init_clauses, POINT_FENCES);
	/* A wait names a context and seqno. Only the fence's creation ties them to an address. */
	if (by_address)
		gpu_survey_want_fences(s->init_clauses, SCHEDULER_FENCES);
}

const struct gpu_driver gpu_scheduler = {
	.rules = rules,
	.text_forms = text_forms,
	.queues = queues,
	.own_fence = own_fence,
	.purpose = purpose,
	.choose = choose,
};
