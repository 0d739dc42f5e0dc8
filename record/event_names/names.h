/*
 * The JSON event lists for this CPU, in two dialects. In Intel's, a row of mapfile.csv names a
 * file; in the kernel's, a directory. A file is parsed when a name is first sought in it.
 */
#pragma once

#include <jansson.h>

#include "record/event_names/event.h"

struct named_event {
	const char *name;
	size_t name_size;
	json_t *fields;
};

struct name_file {
	char *path;
	char *shared;	   /* the kernel's dialect only: where ArchStdEvent is defined */
	char core_pmu[48]; /* counts the events that have no unit */
	bool intel;	   /* the CPU, not the dialect */
	bool skylake_server;
	bool uncore_only;
	json_t *root; /* NULL until parsed */
	ARRAY(struct named_event) events;
};

struct event_names {
	ARRAY(struct name_file) files;
	json_t *standard; /* the architecture's events by lower-case name; NULL until needed */
	char note[512];	  /* why names may be missing, or "" */
};

/* Finds the files, on the first call. */
struct event_names *event_names_get(struct event_catalog *catalog, struct error *err);
void event_names_destroy(struct event_names *names);
/* Fills in @file->events, on the first call. */
int event_names_parse(struct event_names *names, struct name_file *file, struct error *err);

/* "" if there is no such string. */
static inline const char *event_field(const json_t *fields, const char *key)
{
	const char *text = json_string_value(json_object_get(fields, key));

	return text ? text : "";
}
