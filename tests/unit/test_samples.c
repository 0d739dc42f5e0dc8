/* Thread and counter samples, percentiles and busy time, against figures worked out by hand. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "analyze/stats/distribution.h"
#include "analyze/trackers/jobs/busy.h"
#include "tests/unit/support/random.h"
#include "tests/unit/support/script.h"

#define AUTO_SCRIPT AUTO(script_deinit)

static void put_thread(struct script *s, int64_t ts_ns, int64_t start_ticks, bool born,
		       int64_t cpu_ns)
{
	script_put(s, (struct record){ RECORD_THREAD, ts_ns,
				       .thread = { 7, 8, start_ticks, ts_ns - 100, born, UNKNOWN,
						   UNKNOWN, cpu_ns, UNKNOWN } });
}

static void a_reused_tid_is_another_thread(void **state)
{
	AUTO_SCRIPT struct script s;

	script_init(&s, 1000);
	put_thread(&s, 1000, 1, false, 5000);
	put_thread(&s, 1100, 1, false, 5040);
	put_thread(&s, 1500, 1, false, 5100);
	put_thread(&s, 1600, 2, true, 7);
	script_analyze(&s);
	script_expect(&s, "SELECT ts_ns, interval_ns, cpu_ns, user_ns FROM thread_samples",
		      "1100|100|40|-;1500|100|60|-;1600|100|7|-");
	script_expect(&s, "SELECT cpu_ns FROM thread_totals ORDER BY 1", "7;100");
}

static void a_change_across_a_lost_block_gets_the_whole_interval(void **state)
{
	AUTO_SCRIPT struct script s;

	script_init(&s, 1000);
	put_thread(&s, 1000, 1, false, 0);
	script_put(&s,
		   (struct record){ RECORD_GAP, 1050,
				    .gap = { bytes_of(GAP_SOURCE_LOG), UNKNOWN, 1400, UNKNOWN } });
	put_thread(&s, 1500, 1, false, 450);
	script_analyze(&s);
	script_expect(&s, "SELECT interval_ns, cpu_ns FROM thread_samples", "500|450");
	script_expect(&s, "SELECT complete, damaged, lost_events FROM runs", "0|1|-");
}

static void put_series(struct script *s, uint32_t id, const char *name, uint32_t group)
{
	script_put(s,
		   (struct record){ RECORD_SERIES,
				    .series = { id, SERIES_COUNTER, bytes_of(name), bytes_of("cpu"),
						bytes_of("cpu0"), .group = group } });
}

static void put_count(struct script *s, int64_t ts_ns, struct record_counter count)
{
	script_put(s, (struct record){ RECORD_COUNTER, ts_ns, .counter = count });
}

static void multiplexed_counts_are_scaled_and_uncounted_ones_are_null(void **state)
{
	AUTO_SCRIPT struct script s;

	script_init(&s, 1000);
	put_series(&s, 0, "cycles", 0);
	put_series(&s, 1, "never", 0);
	put_count(&s, 1000, (struct record_counter){ 0 });
	put_count(&s, 1100, (struct record_counter){ 0, 50, 100, 25 });
	put_count(&s, 1200, (struct record_counter){ 0, 50, 200, 25 });
	put_count(&s, 1000, (struct record_counter){ 1 });
	put_count(&s, 1200, (struct record_counter){ 1, 0, 200, 0 });
	script_analyze(&s);
	script_expect(&s,
		      "SELECT value, raw, running_ns FROM counter_samples WHERE name = 'cycles'",
		      "200|50|25;-|50|0");
	script_expect(&s, "SELECT name, value, counted FROM counter_totals ORDER BY 1",
		      "cycles|400|0.125;never|-|0.0");
	script_expect(&s, "SELECT name FROM metrics WHERE name LIKE 'counter.%'", "counter.cycles");
}

static void groups_that_take_turns_are_scaled_to_the_run(void **state)
{
	AUTO_SCRIPT struct script s;

	script_init(&s, 1000);
	put_series(&s, 0, "instructions", 1);
	put_series(&s, 1, "cycles", 2);
	put_count(&s, 1000, (struct record_counter){ 0, .restart = true });
	put_count(&s, 1100, (struct record_counter){ 0, 30, 100, 100 });
	put_count(&s, 1100, (struct record_counter){ 1, .restart = true });
	put_count(&s, 1200, (struct record_counter){ 1, 20, 100, 100 });
	script_analyze(&s);
	script_expect(&s, "SELECT name, value, counted FROM counter_totals ORDER BY 1",
		      "cycles|40|0.5;instructions|60|0.5");
	script_expect(&s, "SELECT value FROM metrics WHERE name = 'counter.ipc'", "1.5");
}

static void a_loss_and_its_later_count_are_one_gap(void **state)
{
	AUTO_SCRIPT struct script s;

	script_init(&s, 1000);
	script_put(&s, (struct record){ RECORD_GAP, 1100,
					.gap = { bytes_of(GAP_SOURCE_TRACE), 1, 1300, UNKNOWN } });
	script_put(&s, (struct record){ RECORD_GAP, 1150,
					.gap = { bytes_of(GAP_SOURCE_TRACE), 1, 1400, 77 } });
	put_thread(&s, 2000, 1, false, 0);
	script_analyze(&s);
	script_expect(&s, "SELECT from_ns, to_ns, lost FROM gaps", "1100|1400|77");
	script_expect(&s,
		      "SELECT lost_events, uncounted_gaps, covered_from_ns, window_ns FROM runs",
		      "77|0|1400|700");
}

static int ascending(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

static void percentiles_equal_those_of_a_sort_even_when_spilled(void **state)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		struct random r = { seed };
		size_t count = 1 + random_bits(&r, 15);
		AUTO_FREE int64_t *values = calloc(count, sizeof(*values));
		struct distribution parts[2] = { 0 };
		struct distribution_pool pool;
		struct distribution_summary summary;
		struct error err;

		distribution_pool_init(&pool, 16384);
		for (size_t i = 0; i < count; i++) {
			values[i] = (int64_t)random_bits(&r, 2 + 3 * seed);
			assert_int_equal(
				distribution_add(&parts[i % 3 == 0], &pool, values[i], &err), 0);
		}
		assert_int_equal(
			distribution_summarize((const struct distribution *[]){ parts, parts + 1 },
					       2, &pool, &summary, &err),
			0);
		qsort(values, count, sizeof(*values), ascending);

		const int64_t found[] = { summary.p50, summary.p95, summary.p99, summary.max };
		const size_t percents[] = { 50, 95, 99, 100 };
		for (size_t p = 0; p < ARRAY_SIZE(percents); p++) {
			size_t rank = 1;

			while (rank * 100 < percents[p] * count)
				rank++;
			assert_int_equal(found[p], values[rank - 1]);
		}
		distribution_deinit(&parts[0]);
		distribution_deinit(&parts[1]);
		distribution_pool_deinit(&pool);
	}
}

static void busy_time_is_the_union_of_spans(void **state)
{
	enum {
		LENGTH = 400000
	};
	AUTO_FREE char *covered = calloc(LENGTH, 1);
	AUTO(busy_deinit) struct busy busy = { 0 };
	struct random r = { 5 };
	struct error err;
	int64_t expected = 0;

	for (int64_t end = 300; end < LENGTH; end += random_below(&r, 30)) {
		int64_t length =
			random_below(&r, 100) ? random_below(&r, 8) : random_below(&r, 300);

		memset(covered + end - length, 1, length);
		assert_int_equal(busy_add(&busy, (struct span){ end - length, end }, &err), 0);
	}
	for (size_t i = 0; i < LENGTH; i++)
		expected += covered[i];
	assert_int_equal(busy.total_ns, expected);
	assert_int_equal(busy_add(&busy, (struct span){ 0, LENGTH }, &err), 0);
	assert_int_equal(busy.total_ns, LENGTH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reused_tid_is_another_thread),
		cmocka_unit_test(a_change_across_a_lost_block_gets_the_whole_interval),
		cmocka_unit_test(multiplexed_counts_are_scaled_and_uncounted_ones_are_null),
		cmocka_unit_test(groups_that_take_turns_are_scaled_to_the_run),
		cmocka_unit_test(a_loss_and_its_later_count_are_one_gap),
		cmocka_unit_test(percentiles_equal_those_of_a_sort_even_when_spilled),
		cmocka_unit_test(busy_time_is_the_union_of_spans),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
