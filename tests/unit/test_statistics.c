/* The statistics of compare, against published values, and in a simulation of the whole judgement.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdio.h>

#include "analyze/compare/comparison.h"
#include "tests/unit/support/random.h"

#define SAMPLE(...) \
	((struct sample){ (double[]){ __VA_ARGS__ }, ARRAY_SIZE(((double[]){ __VA_ARGS__ })) })
#define assert_near(a, b, within) assert_true(fabs((a) - (b)) <= (within))

static const struct criteria usual = { .threshold = 0.02, .tolerance = 0.05 };
static const struct criteria plain = { .threshold = 0.02, .tolerance = 0.05, .can_be_zero = true };

/* NIST/SEMATECH e-Handbook of Statistical Methods, 1.3.6.7.2. */
static void critical_values_agree_with_the_published_table(void **state)
{
	static const double tails[] = { 0.10, 0.05, 0.025, 0.01, 0.005, 0.001 };
	static const double rows[][7] = {
		{ 1, 3.078, 6.314, 12.706, 31.821, 63.657, 318.31 },
		{ 2, 1.886, 2.920, 4.303, 6.965, 9.925, 22.327 },
		{ 4, 1.533, 2.132, 2.776, 3.747, 4.604, 7.173 },
		{ 8, 1.397, 1.860, 2.306, 2.896, 3.355, 4.501 },
		{ 19, 1.328, 1.729, 2.093, 2.539, 2.861, 3.579 },
		{ 30, 1.310, 1.697, 2.042, 2.457, 2.750, 3.385 },
		{ 100, 1.290, 1.660, 1.984, 2.364, 2.626, 3.174 },
		{ 1e6, 1.282, 1.645, 1.960, 2.326, 2.576, 3.090 },
	};

	for (size_t row = 0; row < ARRAY_SIZE(rows); row++)
		for (size_t i = 0; i < ARRAY_SIZE(tails); i++)
			assert_near(t_critical(tails[i], rows[row][0]), rows[row][i + 1],
				    rows[row][i + 1] > 100 ? 0.005 : 0.0005);
}

static void tails_agree_with_the_closed_forms(void **state)
{
	for (int step = -200; step <= 200; step++) {
		double t = step / 4.0;

		assert_near(t_upper_tail(t, 1), 0.5 - atan(t) / M_PI, 1e-13);
		assert_near(t_upper_tail(t, 2), 0.5 - t / (2 * sqrt(2 + t * t)), 1e-13);
	}
}

/* Student's sleep data (1908): t = 1.8608 on 18 degrees of freedom, two-sided p = 0.07919. */
static void equal_counts_pool_their_variance(void **state)
{
	struct test test;

	test_init(&test, SAMPLE(0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0),
		  SAMPLE(1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4), &usual);
	assert_true(test.differences);
	assert_near(test.worsening / test.error, 1.8608, 0.0001);
	assert_near(test.freedom, 18, 0);
	assert_near(2 * t_upper_tail(test.worsening / test.error, 18), 0.07919, 0.00001);
}

/* Variances 1 and 20/3: pooled, the squared error is 22/5 * 7/12, which is more than 1/3 + 5/3. */
static void a_pass_takes_the_larger_error(void **state)
{
	struct test test;

	test_init(&test, SAMPLE(1, NAN, 2, 3), SAMPLE(2, 4, 6, 8), &plain);
	assert_near(test.worsening, 3, 1e-12);
	assert_near(test.error, sqrt(77.0 / 30), 1e-12);

	/* Here the pooled one is 13/4 * 3/4, and the other 5/12 + 4. */
	test_init(&test, SAMPLE(2, 4, 1, 3), SAMPLE(2, 6), &plain);
	assert_near(test.error, sqrt(53.0 / 12), 1e-12);
}

static void one_new_run_has_the_spread_of_the_base(void **state)
{
	struct test test;

	test_init(&test, SAMPLE(exp(1), exp(2), exp(3)), SAMPLE(exp(6)), &usual);
	assert_near(test.worsening, 4, 1e-12);
	assert_near(test.error, sqrt(4.0 / 3), 1e-12);
	assert_near(test.freedom, 2, 0);
}

static void holm_steps_down_and_skips_what_was_not_tested(void **state)
{
	static const double p[] = { 0.01, 0.04, NAN, 0.03, 0.005 };
	static const double adjusted[] = { 0.03, 0.06, NAN, 0.06, 0.02 };
	struct test tests[ARRAY_SIZE(p)], *family[ARRAY_SIZE(p)];

	for (size_t i = 0; i < ARRAY_SIZE(p); i++) {
		tests[i] = (struct test){ .p = p[i],
					  .shared_worsening = 1,
					  .freedom = 8,
					  .for_worse.freedom = 8,
					  .for_pass[0].worsening = 1,
					  .outcome = OUTCOME_INCONCLUSIVE };
		family[i] = &tests[i];
	}
	tests_decide(family, ARRAY_SIZE(p), 0.05);
	for (size_t i = 0; i < ARRAY_SIZE(p); i++) {
		assert_true(isnan(p[i]) || fabs(tests[i].adjusted_p - adjusted[i]) < 1e-12);
		assert_int_equal(tests[i].outcome,
				 adjusted[i] <= 0.05 ? OUTCOME_REGRESSED : OUTCOME_INCONCLUSIVE);
	}
}

static double normal(struct random *r)
{
	double u = ((double)(random_u64(r) >> 11) + 1) * 0x1p-53;
	double v = (double)(random_u64(r) >> 11) * 0x1p-53;

	return sqrt(-2 * log(u)) * cos(2 * M_PI * v);
}

/* The mean of 500 jobs that vary by 5%, each correlated 0.8 with the one before. */
static double simulate_run(struct random *r, double run_noise)
{
	double job = normal(r), sum = 0;

	for (int i = 0; i < 500; i++) {
		job = 0.8 * job + 0.6 * normal(r);
		sum += 1 + 0.05 * job;
	}
	return 1e6 * (1 + run_noise * normal(r)) * sum / 500;
}

/* Five gates, of which the first is slower by @slowdown. @ret is that one's finding. */
static enum outcome simulate(struct random *r, size_t runs, double run_noise, double slowdown,
			     struct finding *ret)
{
	AUTO(policy_deinit) struct policy policy;
	AUTO(comparison_deinit) struct comparison c = { .policy = &policy, .has_base = true };
	struct error err;

	policy_init(&policy);
	assert_int_equal(policy_set(&policy, bytes_of("gate"), bytes_of("*"), &err), 0);
	for (size_t i = 0; i < 2 * runs; i++)
		assert_non_null(ARRAY_PUSH(&c.runs[i % 2], &err));
	for (char name[] = "a"; *name <= 'e'; ++*name) {
		struct metric *metric = comparison_obtain_metric(&c, name, "", "run", "ns", &err);

		for (size_t i = 0; i < runs; i++) {
			metric->samples[SIDE_BASE].values[i] = simulate_run(r, run_noise);
			metric->samples[SIDE_NEW].values[i] =
				simulate_run(r, run_noise) * (*name == 'a' ? 1 + slowdown : 1);
		}
	}
	assert_int_equal(comparison_judge(&c, &err), 0);
	assert_int_equal(c.findings.count, 5);
	for (size_t i = 0; i < c.findings.count; i++)
		if (*c.findings.items[i].metric->name == 'a')
			*ret = c.findings.items[i];
	return c.outcome;
}

static void false_alarms_are_rare_and_slowdowns_are_caught(void **state)
{
	const int trials = 1000;
	struct random r = { 1 };
	struct finding slower = { 0 };
	int alarms = 0, caught = 0;

	for (int i = 0; i < trials; i++) {
		alarms += simulate(&r, 5, 0.01, 0, &slower) == OUTCOME_REGRESSED;
		simulate(&r, 5, 0.01, 0.05, &slower);
		caught += slower.outcome == OUTCOME_REGRESSED;
	}
	printf("of %d: %d false alarms, %d slowdowns caught\n", trials, alarms, caught);
	assert_in_range(alarms, 0, trials * 2 / 100);
	assert_in_range(caught, trials * 95 / 100, trials);
}

static void the_runs_said_to_be_needed_usually_settle_it(void **state)
{
	struct random r = { 2 };
	struct finding finding = { 0 };
	struct test test;
	int settled = 0;

	/* No change, and a spread of 6%. */
	test_init(&test, SAMPLE(exp(-0.06), 1, exp(0.06)), SAMPLE(exp(-0.06), 1, exp(0.06)),
		  &usual);

	size_t runs = test_runs_needed(&test, 5, 0.05);
	for (int i = 0; i < 100; i++) {
		simulate(&r, runs, 0.06, 0, &finding);
		settled += finding.outcome == OUTCOME_PASS;
	}
	assert_in_range(settled, 70, 92);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(critical_values_agree_with_the_published_table),
		cmocka_unit_test(tails_agree_with_the_closed_forms),
		cmocka_unit_test(equal_counts_pool_their_variance),
		cmocka_unit_test(a_pass_takes_the_larger_error),
		cmocka_unit_test(one_new_run_has_the_spread_of_the_base),
		cmocka_unit_test(holm_steps_down_and_skips_what_was_not_tested),
		cmocka_unit_test(false_alarms_are_rare_and_slowdowns_are_caught),
		cmocka_unit_test(the_runs_said_to_be_needed_usually_settle_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
