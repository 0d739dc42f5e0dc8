/* The verdicts of a family of tests with Holm's correction, and their power. */
#include "analyze/stats/t_test.h"

#include <math.h>

#define MISS_RATE 0.2

/* Tests that could not be made come last. */
static int by_p(const void *left, const void *right)
{
	double a = fmin((*(struct test *const *)left)->p, 2);
	double b = fmin((*(struct test *const *)right)->p, 2);

	return (a > b) - (a < b);
}

static double bound_of(const struct evidence *evidence, double errors)
{
	return evidence->worsening + errors * evidence->error;
}

/* The adjusted p is at most @alpha just if p is at most @level. */
static void decide(struct test *test, double alpha, double level)
{
	double errors = t_critical(alpha, test->freedom);

	test->margin = errors * test->error;
	test->low = bound_of(&test->for_worse, -t_critical(level, test->for_worse.freedom));
	test->high = bound_of(&test->for_pass[0], errors);
	if (test->drift != 0)
		test->high =
			fmax(test->high, bound_of(&test->for_pass[1],
						  t_critical(alpha, test->for_pass[1].freedom)));
	if (test->is_alarm)
		test->tolerance = test->threshold + test->margin;
	if (test->adjusted_p <= alpha && test->shared_worsening > test->threshold)
		test->outcome = OUTCOME_REGRESSED;
	else if (test->high <= test->tolerance)
		test->outcome = OUTCOME_PASS;
	test->drift_explains = test->outcome == OUTCOME_INCONCLUSIVE && test->drift > 0 &&
			       test->for_pass[1].worsening > test->threshold &&
			       test->worsening <= fmax(test->threshold, test->margin);
}

void tests_decide(struct test **tests, size_t count, double alpha)
{
	double adjusted = 0, level = alpha;

	if (count)
		qsort(tests, count, sizeof(struct test *), by_p);
	while (count && isnan(tests[count - 1]->p))
		count--;
	for (size_t i = 0; i < count; i++) {
		/* Holm's steps end at the first test that is not significant. */
		if (adjusted <= alpha)
			level = alpha / (double)(count - i);
		adjusted = fmax(adjusted, fmin(1, (double)(count - i) * tests[i]->p));
		tests[i]->adjusted_p = adjusted;
		decide(tests[i], alpha, level);
	}
}

double test_value_at(const struct test *test, double worsening)
{
	double change = test->higher_is_better ? -worsening : worsening;

	return test->differences ? test->base + change : test->base * exp(change);
}

/* How many standard errors a true effect must span to clear a bound at @alpha. */
static double errors_to_clear(double alpha, double freedom)
{
	return t_critical(alpha, freedom) + t_critical(MISS_RATE, freedom);
}

double test_detectable(const struct test *test, size_t family, double alpha)
{
	if (isnan(test->error))
		return NAN;
	return fmax(errors_to_clear(alpha / (double)family, test->freedom) * test->error,
		    test->threshold + t_critical(MISS_RATE, test->freedom) * test->error);
}

static bool would_settle(const struct test *test, size_t runs, size_t family, double alpha)
{
	struct test larger = *test;

	larger.freedom = (test->unit == UNIT_PAIRS ? 1 : 2) * ((double)runs - 1);
	larger.error = test->spread * sqrt(2 / (double)runs);
	return test->worsening >= test_detectable(&larger, family, alpha) ||
	       test->worsening + errors_to_clear(alpha, larger.freedom) * larger.error <=
		       test->tolerance;
}

size_t test_runs_needed(const struct test *test, size_t family, double alpha)
{
	if (isnan(test->error))
		return MIN_BASE_RUNS;

	size_t low = MAX(MIN(test->base_count, test->new_count) + 1, MIN_BASE_RUNS);
	size_t high = MAX_PROJECTED_RUNS;
	if (low > high || !would_settle(test, high, family, alpha))
		return 0;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (would_settle(test, middle, family, alpha))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

bool test_has_moved(const struct test *test)
{
	return fabs(test->worsening) - test->margin > test->threshold;
}
