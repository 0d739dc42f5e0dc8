/* The bytes of single records. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/log/record.h"
#include "tests/unit/support/random.h"

#define LITERAL(text) ((struct bytes){ text, sizeof(text) - 1 })

static enum record_status decode(struct bytes bytes, struct record *ret)
{
	struct cursor c = cursor_of(bytes, false);

	memset(ret, 0, sizeof(*ret));
	return record_decode(&c, ret);
}

static void encoding_follows_the_specification(void **state)
{
	struct bytes expected = LITERAL("\x27\x0b\xac\x02\x01g\x01t\x00\x01\x05\x00\x08");
	struct record record = {
		.type = RECORD_SENSOR,
		.ts_ns = 300,
		.sensor = { bytes_of("g"), bytes_of("t"), bytes_of(NULL), true, -3, UNKNOWN, 7 },
	};
	AUTO_BUFFER struct buffer out = { 0 };

	record_encode(&record, &out);
	assert_true(bytes_equal(buffer_bytes(&out), expected));
	assert_int_equal(decode(expected, &record), RECORD_DECODED);
	assert_int_equal(record.sensor.value, -3);
	assert_int_equal(record.sensor.pid, UNKNOWN);
	assert_int_equal(record.sensor.client, 7);
}

static int64_t maybe(struct random *r)
{
	return (int64_t)random_bits(r, 62) - 1;
}

static void fill_numbers(struct random *r, struct record *record)
{
	memset(record, 0, sizeof(*record));
	record->ts_ns = (int64_t)random_bits(r, 62);
	switch (random_below(r, 4)) {
	case 0:
		record->type = RECORD_THREAD;
		record->thread.pid = maybe(r);
		record->thread.tid = INT64_MAX;
		record->thread.start_ticks = maybe(r);
		record->thread.since_ns = maybe(r);
		record->thread.born = random_below(r, 2);
		record->thread.user_ns = maybe(r);
		record->thread.system_ns = maybe(r);
		record->thread.cpu_ns = maybe(r);
		record->thread.wait_ns = RECORD_MAX_NS;
		break;
	case 1:
		record->type = RECORD_COUNTER;
		record->counter.series = (uint32_t)random_below(r, RECORD_MAX_SERIES);
		record->counter.raw = random_bits(r, 64);
		record->counter.enabled_ns = maybe(r);
		record->counter.running_ns = maybe(r);
		record->counter.restart = random_below(r, 2);
		break;
	case 2:
		record->type = RECORD_REGISTER;
		record->reg.series = (uint32_t)random_below(r, RECORD_MAX_SERIES);
		record->reg.valid = random_below(r, 2);
		record->reg.raw = ~random_bits(r, 64);
		break;
	default:
		record->type = RECORD_USAGE;
		record->usage =
			(struct record_usage){ maybe(r), maybe(r), maybe(r), maybe(r), maybe(r) };
	}
}

static void numbers_of_every_magnitude_survive(void **state)
{
	struct random r = { 1 };

	for (int round = 0; round < 20000; round++) {
		AUTO_BUFFER struct buffer out = { 0 };
		struct record in, back;

		fill_numbers(&r, &in);
		assert_true(record_is_valid(&in));
		record_encode(&in, &out);
		assert_int_equal(decode(buffer_bytes(&out), &back), RECORD_DECODED);
		assert_memory_equal(&in, &back, sizeof(in));
		out.size = random_below(&r, out.size);
		assert_int_equal(decode(buffer_bytes(&out), &back), RECORD_MALFORMED);
	}
}

static void fields_may_be_added_later(void **state)
{
	struct record record;

	assert_int_equal(decode(LITERAL("\x23\x02\x05\x0a"), &record), RECORD_DECODED);
	assert_int_equal(record.task.tid, 9);
	assert_int_equal(record.task.pid, UNKNOWN);
	assert_int_equal(record.task.name.size, 0);
	assert_int_equal(decode(LITERAL("\x20\x03\x05\xff\xff"), &record), RECORD_DECODED);
	assert_int_equal(record.ts_ns, 5);
}

static void unknown_types_are_stepped_over(void **state)
{
	struct cursor c = cursor_of(LITERAL("\x1f\x01x\xff\x7f\x00\x20\x01\x07"), false);
	struct record record;

	assert_int_equal(record_decode(&c, &record), RECORD_SKIPPED);
	assert_int_equal(record_decode(&c, &record), RECORD_SKIPPED);
	assert_int_equal(record_decode(&c, &record), RECORD_DECODED);
	assert_int_equal(record.ts_ns, 7);
}

static void values_out_of_range_are_malformed(void **state)
{
	const struct record bad[] = {
		{ .type = RECORD_WATERMARK, .ts_ns = RECORD_MAX_NS + 1 },
		{ .type = RECORD_WATERMARK, .ts_ns = UNKNOWN },
		{ .type = RECORD_GAP, .gap.to_ns = RECORD_MAX_NS + 1 },
		{ .type = RECORD_TASK, .task.pid = -2 },
		{ .type = RECORD_STREAM, .stream.id = RECORD_MAX_STREAMS },
		{ .type = RECORD_PAGE, .trace.stream = RECORD_MAX_STREAMS },
		{ .type = RECORD_COUNTER, .counter.series = RECORD_MAX_SERIES },
		{ .type = RECORD_SERIES, .series.width_bits = 65 },
		{ .type = RECORD_SERIES, .series.kind = 3 },
		{ .type = RECORD_LAYOUT, .layout = { false, 6, 16 } },
		{ .type = RECORD_LAYOUT, .layout = { false, 8, 12 } },
	};
	struct record record;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		AUTO_BUFFER struct buffer out = { 0 };

		assert_false(record_is_valid(&bad[i]));
		record_encode(&bad[i], &out);
		assert_int_equal(decode(buffer_bytes(&out), &record), RECORD_MALFORMED);
	}
	assert_int_equal(decode(LITERAL("\x20\x00"), &record), RECORD_MALFORMED);
	assert_int_equal(decode(LITERAL("\x01\x02\x02x"), &record), RECORD_MALFORMED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(encoding_follows_the_specification),
		cmocka_unit_test(numbers_of_every_magnitude_survive),
		cmocka_unit_test(fields_may_be_added_later),
		cmocka_unit_test(unknown_types_are_stepped_over),
		cmocka_unit_test(values_out_of_range_are_malformed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
