/*
 * Walks the events of one ftrace ring page. libtraceevent's kbuffer does the same, but it trusts
 * every length, so a damaged page can crash or hang it, and it can miss the mark for lost events.
 */
#pragma once

#include "format/record.h"

struct page_walker {
	struct cursor cursor;
	int64_t ts_ns;	  /* the page's own time, then that of the latest event */
	int64_t lost;	  /* events lost just before this page: 0, a count, or UNKNOWN for some */
	size_t used_size; /* bytes of the page that mean anything, a stored loss count included */
};

/* Reads a layout from the text of tracefs's events/header_page. */
int page_parse_header(struct bytes text, bool big_endian, struct record_layout *ret,
		      struct error *err);

/* False if the page's header is impossible. The walker borrows @page. */
bool page_walker_init(struct page_walker *w, const struct record_layout *layout, struct bytes page);
/* Returns 1 with an event's payload, whose time is w->ts_ns; 0 at the end; -1 at damage. */
int page_walker_next(struct page_walker *w, struct bytes *ret);
