/*
 * panthor, for Mali, names each queue panthor-queue-CLIENT-GROUP-QUEUE. The firmware shares the
 * shader cores among them. Binds are done by the CPU, in one queue for each address space.
 */
#include "format/gpu/driver.h"

static const struct named_queue queues[] = {
	{ "panthor-queue*",
	  { .engine = "panthor-queue", .is_per_client = true, .points_follow_submit = true } },
	{ "panthor-vm-bind",
	  { .engine = "panthor-vm-bind",
	    .is_off_gpu = true,
	    .purpose = "page_tables",
	    .points_follow_submit = true } },
	{ 0 },
};

const struct gpu_driver gpu_driver_panthor = { .queues = queues };
