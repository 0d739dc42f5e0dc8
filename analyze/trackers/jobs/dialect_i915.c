/*
 * i915's requests. `in` and `out` exist only with CONFIG_DRM_I915_LOW_LEVEL_TRACEPOINTS; without
 * them a job has no run. Its end is the first of `out`, the signal and the retirement. Older
 * kernels number the engine as `ring`, and older still the events begin with i915_gem_.
 */
#include "analyze/trackers/jobs/dialect.h"

static int name_engine(const struct optional_id *numbers, struct run *run, struct job_event *event,
		       struct error *err)
{
	static const char *const classes[] = { "rcs", "bcs", "vcs", "vecs", "ccs" };
	struct optional_id class = numbers[SLOT_ENGINE_CLASS];
	const char *prefix = !class.known			 ? "ring"
			     : class.value < ARRAY_SIZE(classes) ? classes[class.value]
								 : "other";

	if (numbers[SLOT_COMPLETED].known && !numbers[SLOT_COMPLETED].value)
		return 0; /* preempted */
	event->is_request = true;
	event->ring.timeline = dialect_name(run, prefix, numbers[SLOT_ENGINE].value, err);
	event->ring.device = dialect_name(run, "card", numbers[SLOT_CARD].value, err);
	return event->ring.timeline && event->ring.device ? 1 : -1;
}

#define COMMON                                                               \
	[SLOT_CONTEXT] = "ctx", [SLOT_SEQNO] = "seqno", [SLOT_CARD] = "dev", \
	[SLOT_COMPLETED] = "?completed"

/* clang-format off */
#define RULES(name, role) \
	{ "i915_" name, role, WITNESS_DRIVER, { COMMON, [SLOT_ENGINE_CLASS] = "class", [SLOT_ENGINE] = "instance" }, name_engine }, \
	{ "i915_" name, role, WITNESS_DRIVER, { COMMON, [SLOT_ENGINE] = "ring" }, name_engine }, \
	{ "i915_gem_" name, role, WITNESS_DRIVER, { COMMON, [SLOT_ENGINE] = "ring" }, name_engine }
/* clang-format on */

const struct dialect_rule i915_dialect[] = {
	RULES("request_add", ROLE_SUBMIT),
	RULES("request_in", ROLE_RUN),
	RULES("request_out", ROLE_DONE),
	RULES("request_retire", ROLE_RETIRE),
	RULES("request_wait_begin", ROLE_WAIT_BEGIN),
	RULES("request_wait_end", ROLE_WAIT_END),
	{ 0 },
};
