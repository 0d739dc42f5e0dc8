/* Recovers an ftrace event's name and fields, as the kernel calls them, from Perfetto's message. */
#pragma once

#include "analyze/input/perfetto/wire.h"
#include "analyze/input/text/fields.h"
#include "format/base/map.h"

/* What each event number stands for. Zeroed, it is ready. */
struct pftrace_kinds {
	struct map by_number;
	struct map by_content;	    /* owns the kinds */
	uint64_t unnamed_count;	    /* events whose number is not known here */
	uint64_t undescribed_count; /* generic events whose descriptor is missing */
};

void pftrace_kinds_deinit(struct pftrace_kinds *kinds);
/* Takes a bundle's descriptor of a generic event. */
int pftrace_kinds_describe(struct pftrace_kinds *kinds, struct bytes descriptor, struct error *err);
/*
 * Decodes @message, the field of an event that has its content. Returns 1, 0 if it is malformed,
 * or -1. @ret borrows from @message and @kinds.
 */
int pftrace_event_decode(struct pftrace_kinds *kinds, const struct wire_field *message,
			 struct text_event *ret, struct error *err);
/* The field @name of @event, or NULL. */
const struct text_field *pftrace_event_field(const struct text_event *event, const char *name);
