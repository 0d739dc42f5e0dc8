/*
 * Owns a directory under tracefs's instances/, and sees that it goes however the recorder ends.
 *
 * The kernel keeps an instance, and calls its events' probes, until somebody removes it. Three
 * things follow a recorder that is killed:
 *
 *  1. Its free_buffer file closes, so the kernel stops writing and frees the buffers.
 *  2. Its guard disables the events and removes the instance. Only that ends their cost.
 *  3. If the guard was killed too, the next recorder removes the instance.
 *
 * An instance is alive while its directory is locked. The pid in its name proves nothing, as pids
 * are reused and differ between namespaces.
 */
#pragma once

#include "record/trace/guard.h"

struct instance_claim {
	char name[32];
	int instances;	 /* the parent directory */
	int dir;	 /* the instance's own, locked; -1 if none was made */
	int free_buffer; /* or -1 */
	struct guard guard;
};

#define INSTANCE_CLAIM_NONE \
	((struct instance_claim){ .instances = -1, .dir = -1, .free_buffer = -1 })

/* Removes dead recorders' instances and makes a new one. Call deinit after a failure too. */
int instance_claim_init(struct instance_claim *claim, const char *tracefs, struct error *err);
/* Removes the instance. Every other file in it must have been closed. */
void instance_claim_deinit(struct instance_claim *claim);
