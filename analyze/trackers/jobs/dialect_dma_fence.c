/* The events that every driver's fences emit. The names without dma_ are from before Linux 4.10. */
#include "analyze/trackers/jobs/dialect.h"

#define FIELDS                                                                                     \
	{                                                                                          \
		[SLOT_CONTEXT] = "context", [SLOT_SEQNO] = "seqno", [SLOT_TIMELINE] = "?timeline", \
		[SLOT_DRIVER] = "?driver",                                                         \
	}

const struct dialect_rule dma_fence_dialect[] = {
	{ "dma_fence_signaled", ROLE_SIGNAL, WITNESS_DRIVER, FIELDS },
	{ "fence_signaled", ROLE_SIGNAL, WITNESS_DRIVER, FIELDS },
	{ "dma_fence_init", ROLE_FENCE_INIT, WITNESS_DRIVER, FIELDS },
	{ "fence_init", ROLE_FENCE_INIT, WITNESS_DRIVER, FIELDS },
	{ 0 },
};
