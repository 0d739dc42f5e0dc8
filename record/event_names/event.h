/* An event whose name has been resolved: everything that perf_event_open() needs to count it. */
#pragma once

#include "record/event_names/pmu.h"

#define PCM_CONFIG_WORDS 5

/* An event on one PMU. */
struct event_encoding {
	const struct pmu *pmu; /* NULL for a generic event that the kernel routes itself */
	uint32_t type;
	uint64_t config[PMU_CONFIG_WORDS];
	char scale[64]; /* as in struct record_series */
	char unit[32];
};

struct event_spec {
	char *name;
	char family[48];   /* pcm's name for the PMU: core, atom, cha, imc, xpi, ... */
	uint32_t group;	   /* as given to event_resolve() */
	bool numbered;	   /* it was given no name, so it is named by its place in its group */
	bool fixed;	   /* on one of Intel's fixed counters */
	bool needs_leader; /* a top-down metric: opens only in the group of the slots before it */
	bool exclude_user;
	bool exclude_kernel;
	bool kernel_only; /* never happens in user mode, where it would count 0 */
	uint64_t pcm_config[PCM_CONFIG_WORDS];	/* as typed, for later events of the group */
	ARRAY(struct event_encoding) encodings; /* one for each box, or kind of core */
};

/* Zeroed, it is empty. A spec never moves. */
typedef ARRAY(struct event_spec *) event_specs;

/* Frees all but the first @count. */
void event_specs_truncate(event_specs *specs, size_t count);
void event_specs_deinit(event_specs *specs);

/* Appends an encoding for @pmu, whose configuration the caller fills in. */
struct event_encoding *event_add_encoding(struct event_spec *spec, const struct pmu *pmu,
					  struct error *err);
/* The name that sysfs has for the PMU that counts @encoding. */
const char *event_encoding_source(const struct event_encoding *encoding);
