#include "analyze/export/anonymize/pages.h"

#include "analyze/input/text/formats.h"
#include "format/ftrace/page.h"
#include "format/ftrace/page_bits.h"

#define DELTA_MASK ((UINT64_C(1) << PAGE_DELTA_BITS) - 1)

struct builder {
	struct buffer *page;
	const struct page_walker *walker; /* over the old page */
	int64_t ts_ns;			  /* as a reader of the new page has it so far */
};

static void append_uint(struct buffer *page, size_t size, uint64_t value)
{
	char bytes[8];

	store_uint(bytes, size, false, value);
	buffer_append(page, bytes, size);
}

static void append_head(struct buffer *page, uint32_t type, uint64_t delta)
{
	uint8_t head[4];

	page_head_store(head, false, (struct page_head){ type, (uint32_t)(delta & DELTA_MASK) });
	buffer_append(page, head, sizeof(head));
}

static int append_event(void *builder, struct bytes payload, struct error *err)
{
	struct builder *b = builder;
	int64_t ts_ns = b->walker->ts_ns;
	uint64_t delta = (uint64_t)(ts_ns - b->ts_ns);
	size_t words = (payload.size + 3) / 4;

	if (delta > DELTA_MASK) {
		bool goes_back = ts_ns < b->ts_ns;
		uint64_t time = goes_back ? (uint64_t)ts_ns : delta;

		append_head(b->page, goes_back ? ENTRY_STAMP : ENTRY_EXTEND, time);
		append_uint(b->page, 4, time >> PAGE_DELTA_BITS);
		delta = 0;
	}
	b->ts_ns = ts_ns;
	append_head(b->page, words <= PAGE_MAX_SHORT_TYPE ? (uint32_t)words : ENTRY_LONG, delta);
	if (words > PAGE_MAX_SHORT_TYPE)
		append_uint(b->page, 4, words * 4 + 4);
	buffer_append(b->page, payload.data, payload.size);
	buffer_append(b->page, "\0\0\0", words * 4 - payload.size);
	return buffer_check(b->page, err);
}

int page_rebuild(struct event_filter *events, const struct record_layout *layout, struct bytes page,
		 struct buffer *ret, struct error *err)
{
	struct page_walker walker;
	struct bytes payload;
	int status;

	/* An empty page has an impossible header too. */
	ret->size = 0;
	if (!page_walker_init(&walker, layout, page))
		return 0;

	struct builder builder = { ret, &walker, walker.ts_ns };

	append_uint(ret, 8, (uint64_t)walker.ts_ns);
	append_uint(ret, 8, 0);
	while ((status = page_walker_next(&walker, &payload)) > 0)
		if (event_filter_apply(events, layout, payload,
				       (struct payload_sink){ append_event, &builder }, err) < 0)
			return -1;
	/* A long entry whose length is missing stands for the damage. */
	if (status < 0)
		append_head(ret, ENTRY_LONG, 0);

	uint64_t commit = ret->size - TEXT_LAYOUT.data_offset;

	if (walker.lost)
		commit |= COMMIT_LOST;
	if (walker.lost > 0) {
		commit |= COMMIT_LOST_STORED;
		append_uint(ret, 8, (uint64_t)walker.lost);
	}
	if (buffer_check(ret, err) < 0)
		return -1;
	store_uint(ret->data + COMMIT_AT, 8, false, commit);
	return 0;
}
