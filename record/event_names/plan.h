/*
 * The events that were asked for, from -e and from event-list files, sorted into groups.
 *
 * A list has an event a line. A comma may end a line, and a semicolon ends a group, as does the end
 * of the file. From # on is a comment. Blanks, CRLF, a byte order mark and UTF-16 are all accepted.
 * With any list, the -e events form the first group.
 */
#pragma once

#include "format/base/buffer.h"
#include "record/options.h"

#define PLAN_MAX_EVENTS 65536

struct planned_event {
	char *text;
	char *origin;	/* "FILE:LINE" for errors, or NULL for -e */
	uint32_t group; /* from 1; 0 when there is only one, so that nothing takes turns */
	bool is_register;
};

/* Zeroed, it is empty. */
struct event_plan {
	ARRAY(struct planned_event) events;
	uint32_t group_count; /* 0 if nothing takes turns */
};

/* Call event_plan_deinit() after a failure too. */
int event_plan_init(struct event_plan *plan, const struct options *options, struct error *err);
void event_plan_deinit(struct event_plan *plan);

/* Adds the groups in the contents of a list file called @name. */
int event_plan_add_list(struct event_plan *plan, const char *name, struct bytes text,
			struct error *err);
