/*
 * i915 calls its jobs requests. The events `in` and `out` exist only in kernels built with
 * CONFIG_DRM_I915_LOW_LEVEL_TRACEPOINTS, and without them a job has no run. Its end is the first of
 * `out`, the fence's signal and the retirement. With GuC submission `out` exists, and never fires.
 * The signal is prompt only if someone waits for it; otherwise it follows the retirement. Older
 * kernels number the engine in the field `ring`, and in still older ones the events' names begin
 * with i915_gem_.
 */
#include "format/gpu/driver.h"

#define SLOT_CARD SLOT_OWN_1
#define SLOT_ENGINE_CLASS SLOT_OWN_2
#define SLOT_ENGINE SLOT_OWN_3
#define SLOT_COMPLETED SLOT_OWN_4

static void name_engine(const struct optional_id *numbers, struct gpu_event *event,
			struct gpu_names *names)
{
	static const char *const classes[] = { "rcs", "bcs", "vcs", "vecs", "ccs" };
	struct optional_id class = numbers[SLOT_ENGINE_CLASS];
	const char *prefix = !class.known			 ? "ring"
			     : class.value < ARRAY_SIZE(classes) ? classes[class.value]
								 : "other";

	if (numbers[SLOT_COMPLETED].known && !numbers[SLOT_COMPLETED].value)
		event->role = ROLE_PREEMPT;
	event->is_request = true;
	names->timeline =
		gpu_format_name(names->timeline_storage, prefix, numbers[SLOT_ENGINE].value);
	names->device = gpu_format_name(names->device_storage, "card", numbers[SLOT_CARD].value);
}

/* clang-format off */
#define COMMON [SLOT_CONTEXT] = "ctx", [SLOT_SEQNO] = "seqno", [SLOT_CARD] = "dev", [SLOT_COMPLETED] = "?completed"
#define RULES(name, role) \
	{ "i915_" name, role, BY_DRIVER, { COMMON, [SLOT_ENGINE_CLASS] = "class", [SLOT_ENGINE] = "instance" }, .adjust = name_engine }, \
	{ "i915_" name, role, BY_DRIVER, { COMMON, [SLOT_ENGINE] = "ring" }, .adjust = name_engine }, \
	{ "i915_gem_" name, role, BY_DRIVER, { COMMON, [SLOT_ENGINE] = "ring" }, .adjust = name_engine }
/* clang-format on */

static const struct gpu_rule rules[] = {
	RULES("request_add", ROLE_SUBMIT),
	RULES("request_in", ROLE_RUN),
	RULES("request_out", ROLE_DONE),
	RULES("request_retire", ROLE_RETIRE),
	RULES("request_wait_begin", ROLE_WAIT_BEGIN),
	RULES("request_wait_end", ROLE_WAIT_END),
	{ 0 },
};

static const struct text_form text_forms[] = {
	{ "i915", "i915_request_*", { NULL } },
	{ "i915", "i915_gem_request_*", { NULL } },
	{ 0 },
};

/* As in 0000:00:02.0. The domain may have more digits. */
static bool is_pci_address(struct bytes name)
{
	return name.size >= 12 && name.data[name.size - 8] == ':' &&
	       name.data[name.size - 5] == ':' && name.data[name.size - 2] == '.';
}

/* Newer kernels give the device's name as the driver of a request's fence. */
static enum fence_owner own_fence(struct bytes driver)
{
	return bytes_is(driver, "i915") || is_pci_address(driver) ? FENCE_OF_REQUEST
								  : FENCE_OF_OTHER;
}

static void choose(struct gpu_survey *s)
{
	if (s->wants_dependencies)
		gpu_survey_choose(s, "i915_request_wait_begin i915_request_wait_end");
	if (!gpu_survey_has(s, "i915_request_add"))
		return;
	gpu_survey_choose(s,
			  "i915_request_add i915_request_in i915_request_out i915_request_retire");
	gpu_survey_want_fences(s->signal_clauses,
			       "driver == \"i915\" || driver ~ \"????*:??:??.?\"");
}

const struct gpu_driver gpu_driver_i915 = {
	.rules = rules,
	.text_forms = text_forms,
	.own_fence = own_fence,
	.choose = choose,
};
