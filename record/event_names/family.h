/*
 * Maps the names that pcm and the vendors' lists give a unit to the PMUs that Linux has for it. An
 * uncore unit may exist several times. Each copy is called a box, and is a PMU of its own.
 */
#pragma once

#include "record/event_names/catalog.h"

typedef ARRAY(const struct pmu *) pmu_list;

struct pmu_family {
	char name[48];	       /* as pcm's layouts have it for a named event */
	char directories[128]; /* alternatives, separated by blanks; the usual one first */
};

/* Fills in @ret for any @unit, and says whether pcm or the lists are known to use it. */
bool family_lookup(struct bytes unit, struct pmu_family *ret);
/* pcm's name for the PMU in @directory. */
struct bytes family_of_directory(const char *directory);

/*
 * Appends every box of the first of @directories that exists, or none. In a dry run for a CPU given
 * by its id, the first is assumed to exist, with its usual format.
 */
int family_find_pmus(struct event_catalog *catalog, const char *directories, pmu_list *ret,
		     struct error *err);
int family_fail_missing(const char *directories, struct error *err);

static inline void pmu_list_deinit(pmu_list *list)
{
	free((void *)list->items);
}
