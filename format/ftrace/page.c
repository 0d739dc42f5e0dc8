/* Decodes ftrace ring pages. docs/log-format.md describes their bytes. */
#include "format/ftrace/page.h"

#include "format/ftrace/field_line.h"
#include "format/ftrace/page_bits.h"

#define STAMP_BITS (32 + PAGE_DELTA_BITS)

int page_parse_header(struct bytes text, bool big_endian, struct record_layout *ret,
		      struct error *err)
{
	*ret = (struct record_layout){ .big_endian = big_endian };
	while (text.size) {
		struct field_line field;

		if (!field_line_parse(bytes_split(&text, '\n'), &field))
			continue;
		if (bytes_is(field.name, "commit") && field.offset == COMMIT_AT)
			ret->long_size = field.size;
		else if (bytes_is(field.name, "data"))
			ret->data_offset = field.offset;
	}
	if (!record_layout_is_valid(ret))
		return error_set(err, "header_page does not describe a known kind of ring page");
	return 0;
}

bool page_walker_init(struct page_walker *w, const struct record_layout *layout, struct bytes page)
{
	if (!record_layout_is_valid(layout) || page.size < layout->data_offset)
		return false;

	uint64_t ts_ns = load_uint(page.data, 8, layout->big_endian);
	/* A 64-bit kernel sign-extends the loss bit into the upper half. */
	uint32_t commit =
		(uint32_t)load_uint(page.data + COMMIT_AT, layout->long_size, layout->big_endian);
	struct cursor rest = cursor_of(page, layout->big_endian);
	struct bytes events;

	rest.at += layout->data_offset;
	if (ts_ns > RECORD_MAX_NS ||
	    !cursor_bytes(&rest, commit & (COMMIT_LOST_STORED - 1), &events))
		return false;

	uint64_t count;

	w->cursor = cursor_of(events, layout->big_endian);
	w->entry = NULL;
	w->ts_ns = (int64_t)ts_ns;
	w->lost = commit & COMMIT_LOST ? UNKNOWN : 0;
	if (w->lost && (commit & COMMIT_LOST_STORED) &&
	    cursor_uint(&rest, layout->long_size, &count) && count > 0 && count <= RECORD_MAX_NS)
		w->lost = (int64_t)count;
	w->used_size = page.size - cursor_left(&rest);
	return true;
}

void page_write_start(struct bytes page, const struct record_layout *layout, size_t size,
		      int64_t lost, struct buffer *out)
{
	size_t end = layout->data_offset + size;
	char *to = buffer_reserve(out, end + layout->long_size);

	if (!to)
		return;
	memcpy(to, page.data, end);
	store_uint(to + COMMIT_AT, layout->long_size, layout->big_endian,
		   size | (lost ? COMMIT_LOST : 0) | (lost > 0 ? COMMIT_LOST_STORED : 0));
	store_uint(to + end, layout->long_size, layout->big_endian, (uint64_t)lost);
	out->size += end + (lost > 0 ? layout->long_size : 0);
}

/* A stamp lacks the top bits of the time, which come from the running time, as in the kernel. */
static uint64_t complete_stamp(uint64_t stamp, uint64_t ts_ns)
{
	uint64_t top = ts_ns >> STAMP_BITS << STAMP_BITS;

	stamp |= top;
	return top && stamp < ts_ns ? stamp + (UINT64_C(1) << STAMP_BITS) : stamp;
}

int page_walker_next_any(struct page_walker *w, struct bytes *ret)
{
	struct cursor *c = &w->cursor;

	while (cursor_left(c) >= 4) {
		struct page_head head = page_head_load(c->at, c->big_endian);
		uint64_t type = head.type, delta = head.delta;
		uint64_t ts_ns = (uint64_t)w->ts_ns + delta;
		uint64_t size = type * 4;

		w->entry = c->at;
		c->at += 4;
		if (type == ENTRY_PADDING && delta == 0) {
			c->at = c->end;
			break;
		}
		if (type == ENTRY_LONG || type >= ENTRY_PADDING) {
			uint64_t word;

			if (!cursor_uint(c, 4, &word))
				return -1;
			size = 0;
			if (type == ENTRY_EXTEND)
				ts_ns += word << PAGE_DELTA_BITS;
			else if (type == ENTRY_STAMP)
				ts_ns = complete_stamp(word << PAGE_DELTA_BITS | delta,
						       (uint64_t)w->ts_ns);
			else if (word >= 4)
				size = (word - 4 + 3) & ~UINT64_C(3);
			else
				return -1;
		}
		if (ts_ns > RECORD_MAX_NS || !cursor_bytes(c, size, ret))
			return -1;
		w->ts_ns = (int64_t)ts_ns;
		if (type < ENTRY_PADDING)
			return 1;
	}
	return cursor_left(c) ? -1 : 0;
}
