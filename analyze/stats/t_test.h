/*
 * Decides whether one metric got worse. The run is the sample: each side is one value for each run.
 *
 * Values are compared by a one-sided t-test on their logarithms, so that changes are ratios. A
 * metric that can be zero is compared by plain differences. Inside a test, "worse" is positive.
 */
#pragma once

#include "format/base/util.h"

#define MIN_BASE_RUNS 3
#define MAX_PROJECTED_RUNS 1000

/* From best to worst. */
enum outcome {
	OUTCOME_PASS,
	OUTCOME_INCONCLUSIVE,
	OUTCOME_REGRESSED,
};

/* NAN stands for a run that lacks the metric. */
struct sample {
	double *values;
	size_t count;
};

struct criteria {
	double threshold; /* a regression is worse by more than this fraction */
	double tolerance; /* a pass rules out being worse by more than this */
	bool higher_is_better;
	bool can_be_zero;
	double resolution; /* of plain differences: a pass never has to rule out less */
};

/* What counts as one observation. */
enum test_unit {
	UNIT_RUNS,
	UNIT_GROUPS,
	UNIT_PAIRS,
};

/* A run that is far from the others of its side. */
struct outlier {
	bool found;
	bool set_aside; /* the test does not count it */
	size_t run;	/* its index in the side's sample */
};

struct test {
	enum test_unit unit;
	size_t base_count, new_count; /* in that unit */
	struct outlier base_outlier, new_outlier;
	/* The worsening from the base's first run to its last along a significant trend, or 0. */
	double drift;
	bool drift_explains; /* it would have regressed, but the trend accounts for the change */
	double base, new; /* geometric means; for differences, arithmetic ones */
	bool differences;
	bool higher_is_better;
	double worsening;
	double error; /* standard error of the worsening; NAN with too few runs */
	double freedom;
	double spread; /* standard deviation from run to run */
	double threshold, tolerance;
	double p;
	double adjusted_p; /* from tests_decide() on */
	double margin;	   /* of the one-sided bounds at 1 - alpha */
	/*
	 * The interval of the worsening, from tests_decide() on. The low end is corrected for the
	 * family, and is above 0 just if the worsening is significant. A pass has the high end
	 * within the tolerance. Both are NAN with too few runs.
	 */
	double low, high;
	enum outcome outcome;
};

/* The probability that Student's t exceeds @t, and the t that is exceeded with probability @p. */
double t_upper_tail(double t, double freedom);
double t_critical(double p, double freedom);

size_t sample_present(struct sample sample);

void test_init(struct test *test, struct sample base, struct sample new,
	       const struct criteria *criteria);
/* Gives each of a family of tests its outcome, with Holm's correction. Reorders @tests. */
void tests_decide(struct test **tests, size_t count, double alpha);

/* What a @worsening makes of the base value. */
double test_value_at(const struct test *test, double worsening);
/* The worsening that one of @family tests finds four times in five. */
double test_detectable(const struct test *test, size_t family, double alpha);
/* Runs a side that would most likely settle it, if change and noise stay; 0 beyond the maximum. */
size_t test_runs_needed(const struct test *test, size_t family, double alpha);
/* Whether all of its interval is beyond the threshold, either way. */
bool test_has_moved(const struct test *test);
