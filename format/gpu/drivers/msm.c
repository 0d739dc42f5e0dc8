/*
 * msm, for Adreno, numbers its submits itself, and the GPU times their execution. A worker retires
 * them some time after the interrupt, so that event yields to the fence's signal and to the
 * scheduler's end. The field `pid` is the id of the submitting thread. Before the a6xx there is no
 * flush event, and the GPU times nothing, so `elapsed` is 0.
 */
#include "format/gpu/driver.h"

#define SLOT_RING SLOT_OWN_1

/* The name is the one that the driver gives to the ring's scheduler. */
static void name_ring(const struct optional_id *numbers, struct gpu_event *event,
		      struct gpu_names *names)
{
	event->measured_ns.known &= event->measured_ns.value != 0;
	names->timeline =
		gpu_format_name(names->timeline_storage, "ring", numbers[SLOT_RING].value);
}

#define COMMON [SLOT_DRIVER_ID] = "id", [SLOT_RING] = "ringid", [SLOT_OWNER_TID] = "?pid"

static const struct gpu_rule rules[] = {
	{ "msm_gpu_submit", ROLE_SUBMIT, BY_DRIVER, { COMMON }, .adjust = name_ring },
	{ "msm_gpu_submit_flush", ROLE_RUN, BY_DRIVER, { COMMON }, .adjust = name_ring },
	{ "msm_gpu_submit_retired",
	  ROLE_DONE,
	  BY_SCHEDULER,
	  { COMMON, [SLOT_MEASURED_NS] = "elapsed" },
	  .adjust = name_ring },
	{ 0 },
};

#define JOB "id={u id} pid={d pid} ring={u ringid}"

static const struct text_form text_forms[] = {
	{ "drm_msm_gpu", "msm_gpu_submit", { JOB " bos={u nr_bos} cmds={u nr_cmds}" } },
	{ "drm_msm_gpu", "msm_gpu_submit_flush", { JOB ":{w seqno} ticks={u ticks}" } },
	{ "drm_msm_gpu",
	  "msm_gpu_submit_retired",
	  { JOB
	    ":{w seqno} elapsed={u elapsed} ns mhz={u clock} start={u start_ticks} end={u end_ticks}" } },
	{ 0 },
};

/* Binds are done by the CPU, in one queue for each address space. */
static const struct named_queue queues[] = {
	{ "msm-vm-bind",
	  { .engine = "msm-vm-bind",
	    .is_off_gpu = true,
	    .purpose = "page_tables",
	    .points_follow_submit = true } },
	{ "ring#", { .points_follow_submit = true } },
	{ 0 },
};

static void choose(struct gpu_survey *s)
{
	gpu_survey_choose(s, "msm_gpu_submit msm_gpu_submit_flush msm_gpu_submit_retired");
	/* The DRM device belongs to the display driver, where there is one. */
	s->needs_scheduler |= gpu_survey_has_driver(s, "adreno msm msm_dpu msm_mdp mdp4");
}

const struct gpu_driver gpu_driver_msm = {
	.rules = rules,
	.text_forms = text_forms,
	.queues = queues,
	.choose = choose,
};
