/*
 * xe has one scheduler for each queue of each client, and names it after the class of engine and
 * the queue's id in the GuC firmware, as in rcs12. The firmware shares a class's engines among
 * them.
 */
#include "format/gpu/driver.h"

#define CLASS(name)                                           \
	{                                                     \
		name "#",                                     \
		{                                             \
			.engine = name, .is_per_client = true \
		}                                             \
	}

static const struct named_queue queues[] = {
	CLASS("rcs"), CLASS("bcs"),   CLASS("vcs"), CLASS("vecs"),
	CLASS("ccs"), CLASS("gsccs"), { 0 },
};

const struct gpu_driver gpu_driver_xe = { .queues = queues };
