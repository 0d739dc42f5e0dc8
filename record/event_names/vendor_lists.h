/*
 * The JSON event lists that CPU vendors publish, which give events their names. Intel and the
 * kernel's perf tool both ship them, with a mapfile.csv that leads from a CPU's id to its lists.
 * In Intel's layout a row of that file names one list, and in the kernel's a directory of lists.
 * A list is parsed only when a name is first looked up in it.
 */
#pragma once

#include <jansson.h>

#include "record/event_names/pmu.h"
#include "record/options.h"

struct vendor_event {
	const char *name;
	size_t name_size;
	json_t *fields;
};

struct vendor_list {
	char *path;
	char *shared;	   /* in the kernel's layout, the directory that defines ArchStdEvent */
	char core_pmu[48]; /* the PMU for events that name no unit */
	bool intel;	   /* the CPU is Intel's, whichever layout the list has */
	bool skylake_server;
	bool uncore_only;
	json_t *root; /* NULL until parsed */
	ARRAY(struct vendor_event) events;
};

struct vendor_lists {
	ARRAY(struct vendor_list) files;
	json_t *standard; /* the architecture's events by lower-case name; NULL until needed */
	char note[512];	  /* why names may be missing, or "" */
};

/* Finds the lists for the CPU. It is no error if there are none. */
struct vendor_lists *vendor_lists_create(const struct options *options, const struct pmu_set *pmus,
					 struct error *err);
void vendor_lists_destroy(struct vendor_lists *lists);
/* Fills in @file->events, on the first call. */
int vendor_lists_parse(struct vendor_lists *lists, struct vendor_list *file, struct error *err);

/* The string that @key has in an event's @fields, or "". */
static inline const char *vendor_event_field(const json_t *fields, const char *key)
{
	const char *text = json_string_value(json_object_get(fields, key));

	return text ? text : "";
}
