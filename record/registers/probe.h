/* The registers that were asked for, each resolved to one probe for every device that has it. */
#pragma once

#include "format/base/map.h"
#include "record/registers/access.h"

/* Zeroed, it is empty. It borrows nothing, so that a stuck reader can outlive the recorder. */
struct probe_set {
	char *sysroot;
	struct register_spec *specs;
	ARRAY(struct register_probe) probes;
	struct map devices; /* by the hash of the directory */
};

/* Call probe_set_deinit() after a failure too. */
int probe_set_init(struct probe_set *set, const struct event_plan *plan, const char *sysroot,
		   struct error *err);
void probe_set_deinit(struct probe_set *set);

/* Gives the register's bits, shifted down. May block for good. */
enum read_status register_probe_read(struct register_probe *probe, uint64_t *ret,
				     struct error *err);
