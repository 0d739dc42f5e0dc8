/* Searches all known event names: for --list, and to suggest one in place of an unknown name. */
#pragma once

#include "record/event_names/catalog.h"

/* Prints the names that match the pattern given to --list. */
int event_list_print(const struct options *options, FILE *out, struct error *err);
/* Fails with an error that gives the nearest known name, or says where more names can be had. */
int event_fail_unknown(struct event_catalog *catalog, struct bytes text, struct error *err);
