/* The rule that tells a wrapped CPU from a quiet one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analyze/input/coverage.h"

#define END_MS 10000

/* A CPU with an event every @period_ms from @first_ms to the end. */
static struct coverage_cpu steady(int64_t first_ms, int64_t period_ms)
{
	struct coverage_cpu cpu = { 0 };

	for (int64_t ms = first_ms; ms <= END_MS; ms += period_ms)
		coverage_add(&cpu, ms * NS_PER_MS, 64);
	return cpu;
}

static int64_t start_ms(struct coverage_cpu a, struct coverage_cpu b)
{
	struct coverage_cpu cpus[] = { a, b };

	return coverage_decide(cpus, ARRAY_SIZE(cpus)).start_ns / NS_PER_MS;
}

static void the_last_wrapped_cpu_starts_the_window(void **state)
{
	struct coverage_cpu cpus[] = { steady(6000, 2), steady(2000, 4), steady(8000, 1), { 0 } };

	cpus[0].cpu = 5;

	struct coverage coverage = coverage_decide(cpus, ARRAY_SIZE(cpus));
	struct record gap = coverage_gap(&coverage, &cpus[0]);

	assert_int_equal(coverage.start_ns, 8 * NS_PER_S);
	assert_int_equal(coverage.last_ns, 10 * NS_PER_S);
	assert_true(cpus[0].late && !cpus[1].late && cpus[2].late && !cpus[3].late);
	assert_true(bytes_is(gap.gap.source, GAP_SOURCE_START));
	assert_int_equal(gap.gap.cpu, 5);
	assert_int_equal(gap.ts_ns, 2 * NS_PER_S);
	assert_int_equal(gap.gap.to_ns, 6 * NS_PER_S);
	assert_int_equal(gap.gap.lost, UNKNOWN);
}

static void an_ordinary_silence_at_the_start_is_no_gap(void **state)
{
	assert_int_equal(start_ms(steady(1000, 5), steady(1007, 5)), 1000);
}

static void a_burst_on_an_idle_cpu_is_no_gap(void **state)
{
	assert_int_equal(start_ms(steady(1000, 1), steady(9500, 1)), 1000);
}

static void a_few_events_prove_nothing(void **state)
{
	assert_int_equal(start_ms(steady(1000, 3000), steady(9990, 2)), 1000);
}

static void sizes_are_compared_within_an_instance(void **state)
{
	struct coverage_cpu small = steady(9500, 1);

	small.instance = 1;
	assert_int_equal(start_ms(steady(1000, 1), small), 9500);
}

static void evidence_overrides_appearance(void **state)
{
	struct coverage_cpu whole = steady(6000, 2);
	struct coverage_cpu wrapped = steady(9990, 2);

	whole.evidence = COVERAGE_WHOLE;
	wrapped.evidence = COVERAGE_WRAPPED;
	assert_int_equal(start_ms(steady(2000, 4), whole), 2000);
	assert_int_equal(start_ms(steady(2000, 4), wrapped), 9990);
}

static void no_events_give_an_empty_window(void **state)
{
	assert_int_equal(start_ms((struct coverage_cpu){ 0 }, (struct coverage_cpu){ 0 }), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_wrapped_cpu_starts_the_window),
		cmocka_unit_test(an_ordinary_silence_at_the_start_is_no_gap),
		cmocka_unit_test(a_burst_on_an_idle_cpu_is_no_gap),
		cmocka_unit_test(a_few_events_prove_nothing),
		cmocka_unit_test(sizes_are_compared_within_an_instance),
		cmocka_unit_test(evidence_overrides_appearance),
		cmocka_unit_test(no_events_give_an_empty_window),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
