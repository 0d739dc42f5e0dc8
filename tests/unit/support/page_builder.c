/* Follows the kernel's events/header_event, and shares nothing with format/ftrace/page.c. */
#include "tests/unit/support/page_builder.h"

#define DELTA_LIMIT (UINT64_C(1) << 27)
#define MAX_SHORT_PAYLOAD 112

enum {
	TYPE_LONG = 0,
	TYPE_PADDING = 29,
	TYPE_EXTEND = 30,
	TYPE_STAMP = 31
};

struct record_layout page_builder_layout(bool big_endian, uint32_t long_size)
{
	return (struct record_layout){ big_endian, long_size, 8 + long_size };
}

static void put(struct page_builder *b, size_t size, uint64_t value)
{
	store_uint(b->data + b->size, size, b->layout.big_endian, value);
	b->size += size;
}

static void put_head(struct page_builder *b, uint64_t type, uint64_t delta)
{
	put(b, 4, b->layout.big_endian ? type << 27 | delta : delta << 5 | type);
}

static void put_time(struct page_builder *b, uint64_t type, uint64_t value)
{
	put_head(b, type, value % DELTA_LIMIT);
	put(b, 4, value / DELTA_LIMIT);
}

/* Keeps a word free for the loss count. */
static bool has_room(const struct page_builder *b, size_t size)
{
	return b->size + size + b->layout.long_size <= PAGE_BUILDER_SIZE;
}

void page_builder_init(struct page_builder *b, struct record_layout layout, int64_t ts_ns)
{
	*b = (struct page_builder){ .layout = layout, .ts_ns = ts_ns };
	put(b, 8, (uint64_t)ts_ns);
	b->size = layout.data_offset;
}

bool page_builder_event(struct page_builder *b, int64_t ts_ns, struct bytes payload)
{
	uint64_t delta = (uint64_t)(ts_ns - b->ts_ns);
	size_t size = (payload.size + 3) / 4 * 4;
	bool is_long = size == 0 || size > MAX_SHORT_PAYLOAD;

	if (!has_room(b, size + (is_long ? 8 : 4) + (delta >= DELTA_LIMIT ? 8 : 0)))
		return false;
	if (delta >= DELTA_LIMIT) {
		put_time(b, TYPE_EXTEND, delta);
		delta = 0;
	}
	put_head(b, is_long ? TYPE_LONG : size / 4, delta);
	if (is_long)
		put(b, 4, size + 4);
	if (payload.size)
		memcpy(b->data + b->size, payload.data, payload.size);
	b->size += size;
	b->ts_ns = ts_ns;
	return true;
}

bool page_builder_stamp(struct page_builder *b, int64_t ts_ns)
{
	if (!has_room(b, 8))
		return false;
	put_time(b, TYPE_STAMP, (uint64_t)ts_ns);
	b->ts_ns = ts_ns;
	return true;
}

bool page_builder_discard(struct page_builder *b, uint32_t delta_ns, uint32_t size)
{
	if (!has_room(b, size))
		return false;
	put_head(b, TYPE_PADDING, delta_ns);
	put(b, 4, size - 4);
	b->size += size - 8;
	b->ts_ns += delta_ns;
	return true;
}

struct bytes page_builder_finish(struct page_builder *b, int64_t lost)
{
	uint64_t commit = b->size - b->layout.data_offset;

	/* The kernel adds the int 1 << 31 to a long, which sets the upper half too. */
	if (lost)
		commit |= ~UINT64_C(0) << 31;
	if (lost > 0) {
		commit |= 1 << 30;
		put(b, b->layout.long_size, (uint64_t)lost);
	}
	store_uint(b->data + 8, b->layout.long_size, b->layout.big_endian, commit);
	return (struct bytes){ b->data, b->size };
}
