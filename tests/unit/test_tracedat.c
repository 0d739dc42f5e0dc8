/* The trace.dat input, on files built in memory. Every read also checks input.h's promises. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analyze/input/input.h"
#include "format/base/cursor.h"
#include "format/ftrace/page.h"
#include "tests/unit/support/tracedat_builder.h"

#define T0 INT64_C(5000000000)
#define PAGE_NS ((int64_t)DAT_EVENTS_PER_PAGE * DAT_STEP)
#define ALL_EVENTS 140

struct result {
	bool failed;
	bool started;
	bool ended;
	struct error err;
	struct record_layout layout;
	int64_t start_ns;
	int64_t watermark_ns;
	int64_t last_ns;
	int64_t stream_ns[128];
	size_t events;
	struct record gaps[256]; /* of their text, only the source stays valid */
	size_t gap_count;
	char text[1024]; /* the definitions and tasks */
};

static void take_event(struct result *r, uint32_t stream, int64_t ts_ns)
{
	assert_true(ts_ns >= r->watermark_ns && ts_ns >= r->stream_ns[stream]);
	r->stream_ns[stream] = ts_ns;
	r->last_ns = MAX(r->last_ns, ts_ns);
	r->events++;
}

static void take_page(struct result *r, const struct record *page)
{
	int64_t previous_ns = r->stream_ns[page->trace.stream];
	struct page_walker walker;
	struct bytes payload;
	int status;

	assert_true(page_walker_init(&walker, &r->layout, page->trace.data));
	assert_int_equal(walker.used_size, page->trace.data.size);
	if (walker.lost && previous_ns)
		assert_true(r->watermark_ns <= previous_ns);
	while ((status = page_walker_next(&walker, &payload)) > 0)
		take_event(r, page->trace.stream, walker.ts_ns);
	assert_int_equal(status, 0);
	assert_true(page->ts_ns >= r->stream_ns[page->trace.stream]);
}

static void take(struct result *r, const struct record *record, struct buffer *text)
{
	assert_false(r->ended);
	assert_in_range(record->ts_ns, r->watermark_ns, RECORD_MAX_NS);
	assert_true(r->started || record_is_definition(record->type));
	switch (record->type) {
	case RECORD_INFO:
		buffer_printf(text, "%.*s=%.*s;", BYTES_ARGS(record->pair.key),
			      BYTES_ARGS(record->pair.value));
		break;
	case RECORD_LAYOUT:
		r->layout = record->layout;
		break;
	case RECORD_STREAM:
		buffer_printf(text, "%.*s/%d;", BYTES_ARGS(record->stream.instance),
			      (int)record->stream.cpu);
		break;
	case RECORD_FORMAT:
		buffer_printf(text, "%.*s:%.*s;", BYTES_ARGS(record->format.system),
			      BYTES_ARGS(record->format.text));
		break;
	case RECORD_TASK:
		buffer_printf(text, "%d in %d is %.*s;", (int)record->task.tid,
			      (int)record->task.pid, BYTES_ARGS(record->task.name));
		break;
	case RECORD_START:
		r->started = true;
		r->start_ns = record->ts_ns;
		break;
	case RECORD_WATERMARK:
		r->watermark_ns = record->ts_ns;
		break;
	case RECORD_PAGE:
		take_page(r, record);
		break;
	case RECORD_EVENT:
		take_event(r, record->trace.stream, record->ts_ns);
		break;
	case RECORD_GAP:
		assert_true(record->gap.to_ns == UNKNOWN || record->gap.to_ns >= record->ts_ns);
		assert_true(r->gap_count < ARRAY_SIZE(r->gaps));
		r->gaps[r->gap_count++] = *record;
		break;
	default:
		r->ended = record->type == RECORD_END;
	}
}

/* Reads an exact copy, so that a sanitizer sees any access past the end. */
static struct result read_prefix(const struct buffer *file, size_t size)
{
	AUTO_FREE char *copy = malloc(size ? size : 1);
	AUTO_BUFFER struct buffer text = { 0 };
	struct result r = { 0 };
	struct record record;
	int status = -1;

	memcpy(copy, file->data, size);

	void *reader = tracedat_input.create((struct bytes){ copy, size }, &r.err);

	while (reader && (status = tracedat_input.next(reader, &record, &r.err)) > 0)
		take(&r, &record, &text);
	tracedat_input.destroy(reader);
	r.failed = status < 0;
	strncpy(r.text, buffer_string(&text), sizeof(r.text) - 1);
	return r;
}

static struct result read_spec(struct dat_spec spec)
{
	AUTO_BUFFER struct buffer file = { 0 };

	dat_build(&spec, &file);
	return read_prefix(&file, file.size);
}

#define VARIANTS 16

/* Variant 0 is version 6, little-endian and 64-bit; 1 to 3 are version 7. */
static struct dat_spec variant(unsigned index)
{
	static const char *const compressions[] = { NULL, "none", "zlib", "zstd" };

	return (struct dat_spec){
		.version = index % 4 ? 7 : 6,
		.compression = compressions[index % 4],
		.big_endian = index & 4,
		.long_size = index & 8 ? 4 : 8,
		.clock = "mono",
		.rings = { { { 6, T0 }, { 5, T0 + 300 } }, { { 0, 0 }, { 3, T0 + 700 } } },
	};
}

static void assert_gap(const struct record *gap, const char *source, int64_t cpu, int64_t from_ns,
		       int64_t to_ns, int64_t lost)
{
	assert_true(bytes_is(gap->gap.source, source));
	assert_int_equal(gap->gap.cpu, cpu);
	assert_int_equal(gap->ts_ns, from_ns);
	assert_int_equal(gap->gap.to_ns, to_ns);
	assert_int_equal(gap->gap.lost, lost);
}

static void every_variant_gives_the_same_records(void **state)
{
	for (unsigned i = 0; i < VARIANTS; i++) {
		struct result r = read_spec(variant(i));

		assert_string_equal(r.err.text, "");
		assert_true(r.ended);
		assert_int_equal(r.events, ALL_EVENTS);
		assert_int_equal(r.gap_count, 0);
		assert_int_equal(r.start_ns, T0);
		assert_int_equal(r.last_ns, T0 + 6 * PAGE_NS - DAT_STEP);
		assert_string_equal(r.text, "clock=mono;/0;/1;gpu/1;"
					    "test:name: tick\nID: 300\nformat:\n\n;"
					    "7 in -1 is a b;9 in -1 is main;");
	}
}

static void a_cut_at_any_length_is_never_taken_for_whole(void **state)
{
	for (unsigned i = 0; i < VARIANTS; i += 5) {
		AUTO_BUFFER struct buffer file = { 0 };
		struct dat_spec spec = variant(i);
		size_t events = 0;

		dat_build(&spec, &file);
		for (size_t size = 0; size < file.size; size++) {
			struct result r = read_prefix(&file, size);

			assert_false(r.ended);
			assert_true(r.failed ? strstr(r.err.text, "cut off") != NULL
					     : r.gap_count > 0);
			assert_true(r.events >= events);
			events = r.events;
		}
		assert_true(events >= 110);
	}
}

static void any_changed_byte_keeps_the_promises(void **state)
{
	for (unsigned i = 0; i < VARIANTS; i += 5) {
		AUTO_BUFFER struct buffer file = { 0 };
		struct dat_spec spec = variant(i);

		dat_build(&spec, &file);
		for (size_t at = 0; at < file.size; at++) {
			file.data[at] ^= 0x11;
			read_prefix(&file, file.size);
			file.data[at] ^= 0x11;
		}
	}
}

static void a_damaged_page_costs_only_itself(void **state)
{
	static const struct {
		size_t offset;
		uint64_t value;
	} damage[] = { { 8, 5000 }, { 0, T0 * 100 }, { 0, 12 } };

	for (size_t i = 0; i < ARRAY_SIZE(damage); i++) {
		AUTO_BUFFER struct buffer file = { 0 };
		struct dat_spec spec = variant(0);

		dat_build(&spec, &file);
		store_uint(file.data + spec.ring_offset[0][0] + DAT_PAGE_SIZE + damage[i].offset, 8,
			   false, damage[i].value);

		struct result r = read_prefix(&file, file.size);

		assert_int_equal(r.events, ALL_EVENTS - DAT_EVENTS_PER_PAGE);
		assert_int_equal(r.gap_count, 1);
		assert_gap(&r.gaps[0], GAP_SOURCE_LOG, 0, T0 + PAGE_NS - DAT_STEP, T0 + 2 * PAGE_NS,
			   UNKNOWN);
	}
}

static void a_damaged_chunk_costs_only_itself(void **state)
{
	for (unsigned i = 2; i < 4; i++) {
		AUTO_BUFFER struct buffer file = { 0 };
		struct dat_spec spec = variant(i);

		dat_build(&spec, &file);
		file.data[spec.ring_offset[0][1] + 12] ^= 0x55;

		struct result r = read_prefix(&file, file.size);

		assert_int_equal(r.events, ALL_EVENTS - DAT_EVENTS_PER_PAGE);
		assert_int_equal(r.gap_count, 1);
		assert_gap(&r.gaps[0], GAP_SOURCE_LOG, 1, T0, T0 + 300 + PAGE_NS, UNKNOWN);
	}
}

static void option_8_is_a_cpu_count_or_thread_groups(void **state)
{
	struct dat_spec spec = variant(0);

	spec.options[0] = (struct dat_option){ 8, bytes_of("7 9\n") };
	assert_non_null(strstr(read_spec(spec).text, "7 in -1 is a b;"));
	spec.options[0].data = bytes_of("7 9\n9 9\n");
	spec.options[1] = (struct dat_option){ 5, bytes_of("Linux box 6.1.0 x86_64") };

	struct result r = read_spec(spec);

	assert_non_null(strstr(r.text, "7 in 9 is a b;9 in 9 is main;"));
	assert_non_null(strstr(r.text, "host=box;kernel=6.1.0;"));
}

static void overruns_are_counted_once(void **state)
{
	struct dat_spec spec = variant(1);
	struct dat_ring *ring = &spec.rings[1][1];

	spec.options[0] = (struct dat_option){ 2, bytes_of("\nBuffer: gpu\n\n") };
	spec.options[1] = (struct dat_option){ 2, bytes_of("CPU: 1\ncommit overrun: 0\n"
							   "overrun: 50\n") };

	struct result r = read_spec(spec);

	assert_int_equal(r.start_ns, T0 + 700);
	assert_int_equal(r.gap_count, 2);
	assert_gap(&r.gaps[0], GAP_SOURCE_TRACE, 1, T0, T0 + 700, 50);
	assert_gap(&r.gaps[1], GAP_SOURCE_START, 1, T0, T0 + 700, UNKNOWN);

	ring->marked_page = 2;
	ring->lost = 30;
	assert_int_equal(read_spec(spec).gaps[0].gap.lost, 20);
	ring->lost = 50;
	assert_int_equal(read_spec(spec).gap_count, 0);
	ring->lost = UNKNOWN;
	assert_int_equal(read_spec(spec).gap_count, 0);
}

static void dropped_events_are_a_gap_at_the_end(void **state)
{
	struct dat_spec spec = variant(0);

	spec.options[0] = (struct dat_option){ 2, bytes_of("CPU: 1\ndropped events: 8\n"
							   "read events: 0\n") };

	struct result r = read_spec(spec);

	assert_int_equal(r.gap_count, 1);
	assert_gap(&r.gaps[0], GAP_SOURCE_TRACE, 1, T0 + 300 + 5 * PAGE_NS - DAT_STEP, UNKNOWN, 8);
}

static void statistics_tell_a_late_starter_from_a_wrapped_ring(void **state)
{
	struct dat_spec spec = variant(0);

	spec.rings[0][0] = (struct dat_ring){ 30, T0 };
	spec.rings[0][1] = (struct dat_ring){ 20, T0 + 10 * PAGE_NS };
	spec.options[0] = (struct dat_option){ 2, bytes_of("CPU: 1\nentries: 0\n"
							   "read events: 300\n") };
	assert_int_equal(read_spec(spec).start_ns, T0 + 10 * PAGE_NS);
	spec.options[0].data = bytes_of("CPU: 1\nentries: 50\nread events: 150\n");
	assert_int_equal(read_spec(spec).start_ns, T0);
}

static void time_options_move_events_and_losses(void **state)
{
	struct dat_spec spec = variant(1);
	int64_t shift_ns = 16 * NS_PER_US - 250;

	spec.clock = "x86-tsc";
	spec.rings[0][0].marked_page = 1;
	spec.rings[0][0].lost = 4;
	spec.options[0] = (struct dat_option){ 1, bytes_of("0x10") };
	spec.options[1] = (struct dat_option){ 7, bytes_of("-250") };
	spec.options[2] = (struct dat_option){ 14, { "\3\0\0\0\2\0\0\0\0\0\0\0\0\0\0", 16 } };

	struct result r = read_spec(spec);

	assert_int_equal(r.events, ALL_EVENTS);
	assert_int_equal(r.start_ns, T0 * 3 / 4 + shift_ns);
	assert_int_equal(r.gap_count, 1);
	assert_gap(&r.gaps[0], GAP_SOURCE_TRACE, 0, (T0 + PAGE_NS - DAT_STEP) * 3 / 4 + shift_ns,
		   (T0 + PAGE_NS) * 3 / 4 + shift_ns, 4);
}

static void a_clock_without_a_rate_is_refused(void **state)
{
	for (unsigned i = 0; i < 2; i++) {
		struct dat_spec spec = variant(i);

		spec.clock = "counter";
		assert_non_null(strstr(read_spec(spec).err.text, "does not count nanoseconds"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_variant_gives_the_same_records),
		cmocka_unit_test(a_cut_at_any_length_is_never_taken_for_whole),
		cmocka_unit_test(any_changed_byte_keeps_the_promises),
		cmocka_unit_test(a_damaged_page_costs_only_itself),
		cmocka_unit_test(a_damaged_chunk_costs_only_itself),
		cmocka_unit_test(option_8_is_a_cpu_count_or_thread_groups),
		cmocka_unit_test(overruns_are_counted_once),
		cmocka_unit_test(dropped_events_are_a_gap_at_the_end),
		cmocka_unit_test(statistics_tell_a_late_starter_from_a_wrapped_ring),
		cmocka_unit_test(time_options_move_events_and_losses),
		cmocka_unit_test(a_clock_without_a_rate_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
