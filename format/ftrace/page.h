/*
 * Walks the events of one ftrace ring page. libtraceevent's kbuffer does the same, but it trusts
 * every length, so a damaged page can crash or hang it, and it can miss the mark for lost events.
 */
#pragma once

#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/ftrace/layout.h"

#define PAGE_TYPE_BITS 5
#define PAGE_DELTA_BITS 27
#define PAGE_MAX_SHORT_TYPE 28 /* types from 1 to this are a payload's length in words */

/* The first word of an entry. */
struct page_head {
	uint32_t type;
	uint32_t delta;
};

/* The kernel declares bit fields, whose order follows the byte order. */
static inline struct page_head page_head_load(const uint8_t *from, bool big_endian)
{
	uint32_t word = (uint32_t)load_uint(from, 4, big_endian);

	return big_endian ? (struct page_head){ word >> PAGE_DELTA_BITS,
						word & ((1 << PAGE_DELTA_BITS) - 1) }
			  : (struct page_head){ word & ((1 << PAGE_TYPE_BITS) - 1),
						word >> PAGE_TYPE_BITS };
}

static inline void page_head_store(uint8_t *to, bool big_endian, struct page_head head)
{
	store_uint(to, 4, big_endian,
		   big_endian ? head.type << PAGE_DELTA_BITS | head.delta
			      : head.delta << PAGE_TYPE_BITS | head.type);
}

struct page_walker {
	struct cursor cursor;
	const uint8_t *entry; /* where the latest event's entry begins */
	int64_t ts_ns;	      /* the page's own time, then that of the latest event */
	int64_t lost;	  /* events lost just before this page: 0, a count, or UNKNOWN for some */
	size_t used_size; /* bytes of the page that mean anything, a stored loss count included */
};

/* Reads a layout from the text of tracefs's events/header_page. */
int page_parse_header(struct bytes text, bool big_endian, struct record_layout *ret,
		      struct error *err);

/* False if the page's header is impossible. The walker borrows @page. */
bool page_walker_init(struct page_walker *w, const struct record_layout *layout, struct bytes page);
/* Appends a page with the first @size bytes of the entries of @page, and its walker's @lost. */
void page_write_start(struct bytes page, const struct record_layout *layout, size_t size,
		      int64_t lost, struct buffer *out);
/* As page_walker_next(), for any kind of entry. */
int page_walker_next_any(struct page_walker *w, struct bytes *ret);

/* Returns 1 with an event's payload, whose time is w->ts_ns; 0 at the end; -1 at damage. */
static inline int page_walker_next(struct page_walker *w, struct bytes *ret)
{
	size_t left = cursor_left(&w->cursor);
	struct page_head head = left < 4 ? (struct page_head){ 0 }
					 : page_head_load(w->cursor.at, w->cursor.big_endian);
	size_t size = (size_t)head.type * 4;

	if (head.type - 1 >= PAGE_MAX_SHORT_TYPE || size + 4 > left ||
	    w->ts_ns + head.delta > RECORD_MAX_NS) {
		/* Through copies, so that the caller's walker and payload can stay in registers. */
		struct page_walker walker = *w;
		struct bytes payload = { 0 };
		int status = page_walker_next_any(&walker, &payload);

		*w = walker;
		*ret = payload;
		return status;
	}
	w->entry = w->cursor.at;
	w->cursor.at += 4 + size;
	w->ts_ns += head.delta;
	*ret = (struct bytes){ (const char *)w->entry + 4, size };
	return 1;
}
