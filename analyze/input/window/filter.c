/* Finds the run's first event, and states the window's edges before any timed record. */
#include "analyze/input/window/filter.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/ftrace/page.h"

struct window_filter {
	struct time_window asked;
	struct window_source source;
	struct record_layout layout;
	int64_t zero_ns;
	bool is_placed;
	struct buffer held;
	size_t held_taken;
	struct buffer ready;
	size_t ready_taken;
};

struct window_filter *window_filter_create(const struct time_window *window,
					   struct window_source source, struct error *err)
{
	struct window_filter *f = allocate(1, sizeof(*f), err);

	if (f)
		*f = (struct window_filter){ *window, source, .zero_ns = RECORD_MAX_NS };
	return f;
}

void window_filter_destroy(struct window_filter *f)
{
	if (!f)
		return;
	buffer_deinit(&f->held);
	buffer_deinit(&f->ready);
	free(f);
}

static void state_edge(struct window_filter *f, const char *key, struct window_edge edge)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRId64, edge.ns + (edge.is_absolute ? 0 : f->zero_ns));
	if (edge.text)
		record_encode(
			&(struct record){ RECORD_INFO, .pair = { bytes_of(key), bytes_of(text) } },
			&f->ready);
}

int window_filter_next(struct window_filter *f, struct record *ret, struct error *err)
{
	while (!f->is_placed) {
		int status = f->source.next(f->source.context, ret, err);
		struct page_walker walker;
		struct bytes payload;

		if (status < 0)
			return -1;

		int64_t ts_ns = status ? ret->ts_ns : 0;
		bool is_watermark = status && ret->type == RECORD_WATERMARK;

		if (status && ret->type == RECORD_LAYOUT)
			f->layout = ret->layout;
		if (status && ret->type == RECORD_PAGE && f->layout.long_size &&
		    page_walker_init(&walker, &f->layout, ret->trace.data) &&
		    page_walker_next(&walker, &payload) > 0)
			ts_ns = walker.ts_ns;
		if (ts_ns && !is_watermark)
			f->zero_ns = MIN(f->zero_ns, ts_ns);
		if (status && record_is_definition(ret->type))
			return 1;
		if (status)
			record_encode(ret, &f->held);
		f->is_placed = !status || (is_watermark && ts_ns >= f->zero_ns);
		if (!f->is_placed)
			continue;
		state_edge(f, INFO_WINDOW_FROM_NS, f->asked.from);
		state_edge(f, INFO_WINDOW_TO_NS, f->asked.to);
		buffer_append(&f->ready, f->held.data, f->held.size);
		if (buffer_check(&f->held, err) < 0 || buffer_check(&f->ready, err) < 0)
			return -1;
	}
	if (f->ready_taken == f->ready.size)
		return f->source.next(f->source.context, ret, err);

	struct cursor c = cursor_of(buffer_bytes(&f->ready), false);

	c.at += f->ready_taken;
	if (record_decode(&c, ret) != RECORD_DECODED)
		return error_set(err, "a record holds an impossible value; copy or record it again");
	f->ready_taken = f->ready.size - cursor_left(&c);
	return 1;
}
