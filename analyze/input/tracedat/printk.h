/*
 * The events of trace_printk(), bprint and bputs, hold only the address of their text, which a
 * table in the trace.dat explains. A log has no such table, so these events are rewritten: after
 * `ip` and that address, they get the text fields `function` and `buf`.
 */
#pragma once

#include "analyze/input/tracedat/header.h"
#include "analyze/input/tracedat/printk_format.h"
#include "format/base/map.h"
#include "format/ftrace/event_format.h"

struct printk_event {
	struct event_format *format; /* NULL if the event does not occur */
	const struct event_field *ip, *address;
	struct buffer description;
};

/* Zeroed, it rewrites nothing. */
struct printk {
	struct printk_event bprint, bputs;
	struct printk_kernel kernel;
	struct map texts; /* of struct bytes, by address */
	struct buffer payload;
};

void printk_deinit(struct printk *p);
/* If @format is that of such an event, replaces it with the rewritten event's. */
int printk_take_format(struct printk *p, struct tracedat_header *h, struct record_format *format,
		       struct error *err);
/* If @payload is such an event, replaces it with one that is valid until the next call. */
int printk_rewrite(struct printk *p, struct bytes *payload, struct error *err);

static inline bool printk_occurs(const struct printk *p)
{
	return p->bprint.format || p->bputs.format;
}
