/* The ring-page walker, against a builder that knows the truth and against kbuffer. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <kbuffer.h>

#include "format/ftrace/page.h"
#include "tests/unit/support/page_builder.h"
#include "tests/unit/support/random.h"

struct sample {
	struct page_builder builder;
	struct bytes page;
	int64_t lost;
	size_t count;
	struct {
		int64_t ts_ns;
		struct bytes payload;
	} events[PAGE_BUILDER_SIZE / 8];
};

static void build_sample(struct random *r, struct sample *s)
{
	struct page_builder *b = &s->builder;
	bool big_endian = random_below(r, 2);
	uint32_t long_size = random_below(r, 2) ? 4 : 8;

	page_builder_init(b, page_builder_layout(big_endian, long_size), random_bits(r, 58));
	s->count = 0;
	for (uint64_t left = random_below(r, 150); left; left--) {
		int64_t ts_ns = b->ts_ns + (int64_t)random_bits(r, 34);
		size_t size = 4 + 4 * random_bits(r, 7);
		uint64_t choice = random_below(r, 10);
		char payload[512];

		random_fill(r, payload, size);
		if (choice == 0) {
			page_builder_stamp(b, ts_ns);
		} else if (choice == 1) {
			page_builder_discard(b, 1 + random_bits(r, 20), 4 + size);
		} else if (page_builder_event(b, ts_ns, (struct bytes){ payload, size })) {
			s->events[s->count].ts_ns = ts_ns;
			s->events[s->count++].payload =
				(struct bytes){ b->data + b->size - size, size };
		}
	}
	s->lost = (int64_t)random_bits(r, 8) - 1;
	s->page = page_builder_finish(b, s->lost);
}

static void pages_of_every_layout_give_their_events(void **state)
{
	struct random r = { 1 };
	struct sample s;

	for (int round = 0; round < 2000; round++) {
		struct page_walker w;
		struct bytes payload;

		build_sample(&r, &s);
		assert_true(page_walker_init(&w, &s.builder.layout,
					     (struct bytes){ s.page.data, PAGE_BUILDER_SIZE }));
		assert_int_equal(w.lost, s.lost);
		assert_int_equal(w.used_size, s.page.size);
		for (size_t i = 0; i < s.count; i++) {
			assert_int_equal(page_walker_next(&w, &payload), 1);
			assert_int_equal(w.ts_ns, s.events[i].ts_ns);
			assert_ptr_equal(payload.data, s.events[i].payload.data);
			assert_int_equal(payload.size, s.events[i].payload.size);
		}
		assert_int_equal(page_walker_next(&w, &payload), 0);
	}
}

static void walker_agrees_with_kbuffer(void **state)
{
	struct random r = { 2 };
	struct sample s;

	for (int round = 0; round < 2000; round++) {
		const struct record_layout *layout = &s.builder.layout;
		unsigned long long ts_ns;
		struct page_walker w;
		struct bytes payload;

		build_sample(&r, &s);

		struct kbuffer *k = kbuffer_alloc(
			layout->long_size == 8 ? KBUFFER_LSIZE_8 : KBUFFER_LSIZE_4,
			layout->big_endian ? KBUFFER_ENDIAN_BIG : KBUFFER_ENDIAN_LITTLE);
		assert_int_equal(kbuffer_load_subbuffer(k, s.builder.data), 0);
		assert_true(page_walker_init(&w, layout, s.page));
		for (void *at = kbuffer_read_event(k, &ts_ns); at;
		     at = kbuffer_next_event(k, &ts_ns)) {
			assert_int_equal(page_walker_next(&w, &payload), 1);
			assert_ptr_equal(payload.data, at);
			assert_int_equal(payload.size, kbuffer_event_size(k));
			assert_int_equal(w.ts_ns, ts_ns);
		}
		assert_int_equal(page_walker_next(&w, &payload), 0);
		kbuffer_free(k);
	}
}

static void damaged_pages_never_yield_bytes_outside(void **state)
{
	struct random r = { 3 };
	struct sample s;

	for (int round = 0; round < 5000; round++) {
		struct page_walker w;
		struct bytes payload;

		build_sample(&r, &s);

		size_t size = round % 8 ? s.page.size : 1 + random_below(&r, s.page.size);
		AUTO_FREE char *page = malloc(size);

		memcpy(page, s.page.data, size);
		for (int i = 0; i < 8; i++)
			random_fill(&r, page + random_below(&r, size), 1);
		if (!page_walker_init(&w, &s.builder.layout, (struct bytes){ page, size }))
			continue;
		while (page_walker_next(&w, &payload) == 1) {
			assert_true(payload.data > page &&
				    payload.data + payload.size <= page + size);
			assert_in_range(w.ts_ns, 0, RECORD_MAX_NS);
		}
	}
}

static int first_event(struct page_builder *b, struct page_walker *w)
{
	struct bytes payload;

	assert_true(page_walker_init(w, &b->layout, page_builder_finish(b, 0)));
	return page_walker_next(w, &payload);
}

static void stamps_keep_the_top_bits_of_the_time(void **state)
{
	int64_t start_ns = (INT64_C(3) << 59) - 10;
	struct page_builder b;
	struct page_walker w;

	page_builder_init(&b, page_builder_layout(false, 8), start_ns);
	page_builder_stamp(&b, start_ns + 20);
	page_builder_event(&b, start_ns + 25, bytes_of("abcd"));
	assert_int_equal(first_event(&b, &w), 1);
	assert_int_equal(w.ts_ns, start_ns + 25);
}

static void padding_without_a_delta_ends_the_page(void **state)
{
	struct page_builder b;
	struct page_walker w;

	page_builder_init(&b, page_builder_layout(false, 8), 0);
	page_builder_discard(&b, 0, 8);
	page_builder_event(&b, 1, bytes_of("abcd"));
	assert_int_equal(first_event(&b, &w), 0);
}

static void impossible_times_are_damage(void **state)
{
	struct page_builder b;
	struct page_walker w;

	page_builder_init(&b, page_builder_layout(false, 8), RECORD_MAX_NS);
	page_builder_event(&b, RECORD_MAX_NS + 1, bytes_of("abcd"));
	assert_int_equal(first_event(&b, &w), -1);
	page_builder_init(&b, b.layout, RECORD_MAX_NS + 1);
	assert_false(page_walker_init(&w, &b.layout, page_builder_finish(&b, 0)));
}

static void header_page_gives_the_layout(void **state)
{
	const char *text = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
			   "\tfield: local_t commit;\toffset:8;\tsize:4;\tsigned:1;\n"
			   "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
			   "\tfield: char data;\toffset:12;\tsize:4084;\tsigned:0;\n";
	struct record_layout layout;
	struct error err;

	assert_int_equal(page_parse_header(bytes_of(text), true, &layout, &err), 0);
	assert_true(layout.big_endian);
	assert_int_equal(layout.long_size, 4);
	assert_int_equal(layout.data_offset, 12);
	assert_int_equal(page_parse_header((struct bytes){ text, 120 }, true, &layout, &err), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pages_of_every_layout_give_their_events),
		cmocka_unit_test(walker_agrees_with_kbuffer),
		cmocka_unit_test(damaged_pages_never_yield_bytes_outside),
		cmocka_unit_test(stamps_keep_the_top_bits_of_the_time),
		cmocka_unit_test(padding_without_a_delta_ends_the_page),
		cmocka_unit_test(impossible_times_are_damage),
		cmocka_unit_test(header_page_gives_the_layout),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
