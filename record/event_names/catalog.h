/* Everything that gives an event's name a meaning: the PMUs, the vendors' lists and libpfm4. */
#pragma once

#include "record/event_names/pmu.h"
#include "record/options.h"

struct event_catalog {
	const struct options *options;
	struct pmu_set pmus;
	struct vendor_lists *lists;  /* NULL until a name needs them */
	struct libpfm *libpfm;	     /* likewise */
	ARRAY(struct pmu *) assumed; /* the PMUs of another machine, in a dry run */
};

/* Borrows @options. Call event_catalog_deinit() after a failure too. */
int event_catalog_init(struct event_catalog *catalog, const struct options *options,
		       struct error *err);
void event_catalog_deinit(struct event_catalog *catalog);

/* Returns the vendors' lists for the CPU, which the first call looks for. */
struct vendor_lists *event_catalog_lists(struct event_catalog *catalog, struct error *err);
