/* Student's t, the test for one metric, and Holm's correction over several. */
#include "analyze/stats/t_test.h"

#include <math.h>

#define MISS_RATE 0.2

/* I_x(a, b) by its continued fraction (DLMF 8.17.22), for x below (a + 1) / (a + b + 2). */
static double incomplete_beta(double x, double a, double b)
{
	double tail = 0;

	/* Convergence takes about the square root of the larger parameter in steps. */
	for (int step = 60 + 4 * (int)sqrt(MAX(a, b)); step >= 0; step--) {
		double m = step;
		double odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1));
		double even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2));

		tail = odd / (1 + even / (1 + tail));
	}

	int sign;
	double log_beta = lgamma_r(a, &sign) + lgamma_r(b, &sign) - lgamma_r(a + b, &sign);
	return exp(a * log(x) + b * log1p(-x) - log_beta) / a / (1 + tail);
}

double t_upper_tail(double t, double freedom)
{
	double a = freedom / 2, b = 0.5, x = freedom / (freedom + t * t);
	double both_tails = x < (a + 1) / (a + b + 2)
				    ? incomplete_beta(x, a, b)
				    : 1 - incomplete_beta(t * t / (freedom + t * t), b, a);

	return t < 0 ? 1 - both_tails / 2 : both_tails / 2;
}

double t_critical(double p, double freedom)
{
	double low = -M_PI_2, high = M_PI_2;

	/* Bisecting the angle covers every t, with the finest steps where they matter. */
	for (int i = 0; i < 48; i++) {
		double middle = (low + high) / 2;

		*(t_upper_tail(tan(middle), freedom) > p ? &low : &high) = middle;
	}
	return tan(low);
}

size_t sample_present(struct sample sample)
{
	size_t count = 0;

	for (size_t i = 0; i < sample.count; i++)
		count += isnan(sample.values[i]) ? 0 : 1;
	return count;
}

static bool reaches_zero(struct sample sample)
{
	for (size_t i = 0; i < sample.count; i++)
		if (sample.values[i] <= 0)
			return true;
	return false;
}

struct moments {
	double count, mean, squares;
};

/* Welford's updates, which give equal values a variance of exactly zero. */
static struct moments moments_of(struct sample sample, bool logarithms)
{
	struct moments m = { 0 };

	for (size_t i = 0; i < sample.count; i++) {
		if (isnan(sample.values[i]))
			continue;

		double value = logarithms ? log(sample.values[i]) : sample.values[i];
		double step = value - m.mean;
		m.mean += step / ++m.count;
		m.squares += step * (value - m.mean);
	}
	if (m.count == 0)
		m.mean = NAN;
	return m;
}

static void estimate_error(struct test *test, struct moments a, struct moments b)
{
	test->freedom = a.count + b.count - 2;
	test->spread = sqrt((a.squares + b.squares) / test->freedom);
	test->error = test->spread * sqrt(1 / a.count + 1 / b.count);
	if (a.count == b.count || b.count == 1 || test->spread == 0)
		return;

	/* Welch's form. */
	double of_a = a.squares / (a.count - 1) / a.count,
	       of_b = b.squares / (b.count - 1) / b.count;
	test->error = sqrt(of_a + of_b);
	test->freedom = (of_a + of_b) * (of_a + of_b) /
			(of_a * of_a / (a.count - 1) + of_b * of_b / (b.count - 1));
}

/* Being worse by @fraction, on the test's scale. */
static double limit_of(const struct test *test, double fraction)
{
	if (test->differences)
		return fraction * fabs(test->base);
	return test->higher_is_better ? -log1p(-MIN(fraction, 1.0)) : log1p(fraction);
}

void test_init(struct test *test, struct sample base, struct sample new,
	       const struct criteria *criteria)
{
	bool differences = criteria->can_be_zero || reaches_zero(base) || reaches_zero(new);
	struct moments a = moments_of(base, !differences), b = moments_of(new, !differences);

	*test = (struct test){
		.base_count = (size_t)a.count,
		.new_count = (size_t)b.count,
		.base = differences ? a.mean : exp(a.mean),
		.new = differences ? b.mean : exp(b.mean),
		.differences = differences,
		.higher_is_better = criteria->higher_is_better,
		.worsening = criteria->higher_is_better ? a.mean - b.mean : b.mean - a.mean,
		.error = NAN,
		.p = NAN,
		.adjusted_p = NAN,
		.margin = NAN,
		.low = NAN,
		.high = NAN,
		.outcome = OUTCOME_INCONCLUSIVE,
	};
	test->threshold = limit_of(test, criteria->threshold);
	test->tolerance = limit_of(test, criteria->tolerance);
	if (differences)
		test->tolerance = MAX(test->tolerance, criteria->resolution);
	if (test->base_count < MIN_BASE_RUNS || !test->new_count)
		return;
	estimate_error(test, a, b);
	if (test->error > 0)
		test->p = t_upper_tail(test->worsening / test->error, test->freedom);
	else
		test->p = test->worsening > 0 ? 0 : 1;
}

/* Tests that could not be made come last. */
static int by_p(const void *left, const void *right)
{
	double a = fmin((*(struct test *const *)left)->p, 2);
	double b = fmin((*(struct test *const *)right)->p, 2);

	return (a > b) - (a < b);
}

void tests_decide(struct test **tests, size_t count, double alpha)
{
	double adjusted = 0;

	if (count)
		qsort(tests, count, sizeof(struct test *), by_p);
	while (count && isnan(tests[count - 1]->p))
		count--;
	for (size_t i = 0; i < count; i++) {
		struct test *test = tests[i];

		adjusted = fmax(adjusted, fmin(1, (double)(count - i) * test->p));
		test->adjusted_p = adjusted;
		test->margin = t_critical(alpha, test->freedom) * test->error;
		test->low = test->worsening - test->margin;
		test->high = test->worsening + test->margin;
		if (adjusted <= alpha && test->worsening > test->threshold)
			test->outcome = OUTCOME_REGRESSED;
		else if (test->worsening + test->margin <= test->tolerance)
			test->outcome = OUTCOME_PASS;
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

	larger.freedom = 2 * (double)runs - 2;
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
