/* The columns of one line of trace text, as each tool prints them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>

#include "analyze/input/text/fields.h"

static struct text_line parse(const char *text)
{
	struct text_line line;

	text_line_parse(bytes_of(text), &line);
	return line;
}

/* @expected is INSTANCE|TASK|PID|TID|CPU. */
static void check_columns(const char *text, const char *expected)
{
	struct text_line line = parse(text);
	char found[256];

	snprintf(found, sizeof(found), "%.*s|%.*s|%d|%d|%d", BYTES_ARGS(line.instance),
		 BYTES_ARGS(line.task), (int)line.pid, (int)line.tid, (int)line.cpu);
	assert_string_equal(found, expected);
	assert_int_equal(line.kind, TEXT_EVENT);
	assert_int_equal(line.ts_ns, 5250000000);
	assert_true(bytes_is(line.event, "tick") && bytes_is(line.body, "a: b"));
}

static void every_column_but_the_task_is_optional(void **state)
{
	check_columns("app-7 5.2500: tick: a: b", "|app|-1|7|-1");
	check_columns("  app-7   [003] 5.250000000: tick:   a: b\r", "|app|-1|7|3");
	check_columns("app-7 d.h2. 5.250000: tick: a: b", "|app|-1|7|-1");
	check_columns("app-7 (    6) [003] ...1 5.250000: tick: a: b", "|app|6|7|3");
	check_columns("<...>-7 (-------) [003] ..... 5.250000: tick: a: b", "||-1|7|3");
	check_columns("     app-7      12dNh3. 5.250000: tick: a: b", "|app|-1|7|12");
	check_columns("gpu:              app-7 [003] 5.250000: tick: a: b", "gpu|app|-1|7|3");
	check_columns("gpu:      app-7   3..... 5.250000: tick: a: b", "gpu|app|-1|7|3");
	check_columns("\xef\xbb\xbf> >\tapp-7 [003] 5.250000: tick: a: b", "|app|-1|7|3");
}

static void perf_names_a_thread_and_perhaps_its_process(void **state)
{
	check_columns("app 2     7 [003] 5.250000: sys:tick: a: b", "|app 2|-1|7|3");
	check_columns("app-1   6/7   5.250000:   sys:tick: a: b", "|app-1|6|7|-1");
	check_columns(":-1  -1/-1 [003] 5.250000: sys:tick: a: b", "||-1|-1|3");
	check_columns(":7  7 [003] 5.250000: sys:tick: a: b", "||-1|7|3");
}

static void a_task_may_be_called_anything(void **state)
{
	static const char *const names[] = {
		"Web Content", "a-1 [002]", "kworker/u8:3", "a: b",  "12",
		"sink-HDMI ",  "#1 (5)",    "x 1.000: y:",  "CPU:0", "-"
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		char text[128], expected[64];

		snprintf(text, sizeof(text), "%16s-7 [003] 5.250000: tick: a: b", names[i]);
		snprintf(expected, sizeof(expected), "|%s|-1|7|3", names[i]);
		check_columns(text, expected);
	}
}

static void times_are_exact_or_refused(void **state)
{
	assert_int_equal(parse("a-1 1700000000.123456789: e: x").ts_ns, 1700000000123456789);
	assert_int_equal(parse("a-1 99999999999.000000: e: x").kind, TEXT_NOT_UNDERSTOOD);
	assert_int_equal(parse("a-1 [000] 123456789: e: x").kind, TEXT_NOT_UNDERSTOOD);
}

static void check_loss(const char *text, int64_t lost)
{
	struct text_line line = parse(text);

	assert_int_equal(line.kind, TEXT_LOST);
	assert_int_equal(line.cpu, 2);
	assert_int_equal(line.lost, lost);
}

static void each_tool_reports_losses_in_its_own_way(void **state)
{
	check_loss("CPU:2 [LOST 31 EVENTS]", 31);
	check_loss("CPU:2 [LOST EVENTS]", UNKNOWN);
	check_loss("gpu: CPU:2 [31 EVENTS DROPPED]", 31);
	check_loss("CPU:2 [EVENTS DROPPED]", UNKNOWN);
	check_loss("app 7 [002] 5.250000: PERF_RECORD_LOST lost 31", 31);
	assert_int_equal(parse("# entries-in-buffer/entries-written: 9/40   #P:2").lost, 31);
	assert_int_equal(parse("##### CPU 2 buffer started ####").kind, TEXT_BUFFER_STARTED);
}

/* Each copy is exactly as long as its text, so that a sanitizer sees any read beyond it. */
static void a_line_may_end_anywhere(void **state)
{
	const char *whole = "a-1 (  1) [000] d... 5.250000: sched_switch: a:1 [1] D|K ==> b:2 [1]";

	for (size_t size = 1; size <= strlen(whole); size++) {
		AUTO_FREE char *copy = malloc(size);
		struct text_line line;
		struct text_event event;

		assert_non_null(copy);
		memcpy(copy, whole, size);
		text_line_parse((struct bytes){ copy, size }, &line);
		if (line.kind != TEXT_EVENT)
			continue;
		text_fields_parse(&line, &event);
		assert_int_equal(event.field_count, size == strlen(whole) ? 7 : 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_column_but_the_task_is_optional),
		cmocka_unit_test(perf_names_a_thread_and_perhaps_its_process),
		cmocka_unit_test(a_task_may_be_called_anything),
		cmocka_unit_test(times_are_exact_or_refused),
		cmocka_unit_test(each_tool_reports_losses_in_its_own_way),
		cmocka_unit_test(a_line_may_end_anywhere),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
