/* The events that every driver's fences emit. The names without dma_ are from before Linux 4.10. */
#include "analyze/trackers/jobs/dialect.h"

#define FIELDS                                                                                     \
	{                                                                                          \
		[SLOT_CONTEXT] = "context", [SLOT_SEQNO] = "seqno", [SLOT_TIMELINE] = "?timeline", \
		[SLOT_DRIVER] = "?driver",                                                         \
	}

const struct dialect_rule dma_fence_dialect[] = {
	{ "dma_fence_signaled", ROLE_SIGNAL, WITNESS_DRIVER, .fields = FIELDS },
	{ "fence_signaled", ROLE_SIGNAL, WITNESS_DRIVER, .fields = FIELDS },
	{ "dma_fence_init", ROLE_FENCE_INIT, WITNESS_DRIVER, .fields = FIELDS },
	{ "fence_init", ROLE_FENCE_INIT, WITNESS_DRIVER, .fields = FIELDS },
	{ "dma_fence_wait_start", ROLE_WAIT_BEGIN, WITNESS_DRIVER, .fields = FIELDS },
	{ "dma_fence_wait_end", ROLE_WAIT_END, WITNESS_DRIVER, .fields = FIELDS },
	{ "fence_wait_start", ROLE_WAIT_BEGIN, WITNESS_DRIVER, .fields = FIELDS },
	{ "fence_wait_end", ROLE_WAIT_END, WITNESS_DRIVER, .fields = FIELDS },
	{ 0 },
};
