/* The events that every driver's fences emit. The names without dma_ are from before Linux 4.10. */
#include "format/gpu/driver.h"

/* clang-format off */
#define FIELDS { \
	[SLOT_CONTEXT] = "context", [SLOT_SEQNO] = "seqno", [SLOT_TIMELINE] = "?timeline", \
	[SLOT_DRIVER] = "?driver" }
#define PATTERNS { "driver={s driver} timeline={s timeline} context={u context} seqno={u seqno}" }
/* clang-format on */

static const struct gpu_rule rules[] = {
	{ "dma_fence_signaled", ROLE_SIGNAL, BY_DRIVER, .fields = FIELDS },
	{ "fence_signaled", ROLE_SIGNAL, BY_DRIVER, .fields = FIELDS },
	{ "dma_fence_init", ROLE_FENCE_INIT, BY_DRIVER, .fields = FIELDS },
	{ "fence_init", ROLE_FENCE_INIT, BY_DRIVER, .fields = FIELDS },
	{ "dma_fence_wait_start", ROLE_WAIT_BEGIN, BY_DRIVER, .fields = FIELDS },
	{ "dma_fence_wait_end", ROLE_WAIT_END, BY_DRIVER, .fields = FIELDS },
	{ "fence_wait_start", ROLE_WAIT_BEGIN, BY_DRIVER, .fields = FIELDS },
	{ "fence_wait_end", ROLE_WAIT_END, BY_DRIVER, .fields = FIELDS },
	{ 0 },
};

static const struct text_form text_forms[] = {
	{ "dma_fence", "dma_fence_*", PATTERNS },
	{ "fence", "fence_*", PATTERNS },
	{ 0 },
};

static enum fence_owner own_fence(struct bytes driver)
{
	return bytes_is(driver, "dma_fence_chain") ? FENCE_OF_POINT : FENCE_OF_OTHER;
}

static void choose(struct gpu_survey *s)
{
	if (s->signal_clauses[0])
		gpu_survey_choose(s, "dma_fence_signaled fence_signaled");
	if (s->init_clauses[0])
		gpu_survey_choose(s, "dma_fence_init fence_init");
	if (s->wants_dependencies)
		gpu_survey_choose(s, "dma_fence_wait_start dma_fence_wait_end "
				     "fence_wait_start fence_wait_end");
}

const struct gpu_driver gpu_fences = {
	.rules = rules,
	.text_forms = text_forms,
	.own_fence = own_fence,
	.choose = choose,
};
