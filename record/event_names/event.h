/*
 * From an event's text to what perf_event_open() needs, without opening anything. Each way of
 * spelling an event is a resolver: one file, and one line in the table in event.c.
 */
#pragma once

#include "record/event_names/pmu.h"
#include "record/options.h"

#define PCM_CONFIG_WORDS 5

/* Everything that gives a name a meaning. Lists of names are read when a name first needs them. */
struct event_catalog {
	const struct options *options;
	struct pmu_set pmus;
	struct event_names *names;   /* NULL until needed */
	struct event_libpfm *libpfm; /* likewise */
	ARRAY(struct pmu *) assumed; /* of another machine, in a dry run */
};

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
	bool numbered;	   /* it has no name but its place in its group */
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

/* Borrows @options. Call event_catalog_deinit() after a failure too. */
int event_catalog_init(struct event_catalog *catalog, const struct options *options,
		       struct error *err);
void event_catalog_deinit(struct event_catalog *catalog);

/*
 * Appends the one or more events that @text stands for, or nothing on failure. They borrow from
 * @catalog. An unnamed raw event is numbered after those of its @group and PMU already in @specs.
 */
int event_resolve(struct event_catalog *catalog, struct bytes text, uint32_t group,
		  event_specs *specs, struct error *err);
void event_specs_deinit(event_specs *specs);

/* The directory of the PMU that counts it. */
const char *event_encoding_source(const struct event_encoding *encoding);
