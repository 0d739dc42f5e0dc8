/*
 * Estimates one metric's worsening, and how sure it is.
 *
 * In a plain t-test, a slower run can hide a regression. Against a base of 100, new runs of 110,
 * 110 and 110 are surely worse, but 110, 110 and 150 are not, since the spread grew more than the
 * mean. So the new values are capped at whichever ceiling gives the strongest evidence, here 110.
 * Whatever held for the faster runs then holds for the slower ones too.
 *
 * A pass is judged on the values as they are.
 */
#include <math.h>

#include "analyze/stats/level.h"
#include "analyze/stats/t_test.h"

/* Choosing the ceiling uses up this share of the new side's degrees of freedom. */
#define CEILING_COST 0.6
/* An outlier is this many tolerances away from the others. */
#define FAR 2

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

static double square(double x)
{
	return x * x;
}

/* From the test's scale back to the metric's. */
static double value_of(const struct test *test, double scaled)
{
	double value = test->higher_is_better ? 0 - scaled : scaled;

	return test->differences ? value : exp(value);
}

/* Being worse by @fraction, on the test's scale. */
static double limit_of(const struct test *test, double fraction)
{
	if (test->differences)
		return fraction * fabs(test->base);
	return test->higher_is_better ? -log1p(-MIN(fraction, 1.0)) : log1p(fraction);
}

static void set_change(struct test *test, double from, double to, const struct criteria *criteria)
{
	test->base = value_of(test, from);
	test->new = value_of(test, to);
	test->worsening = test->shared_worsening = to - from;
	test->threshold = limit_of(test, criteria->threshold);
	test->tolerance = limit_of(test, criteria->tolerance);
	if (test->differences)
		test->tolerance = MAX(test->tolerance, criteria->resolution);
}

static struct observations runs_of(struct observations series)
{
	series.members = NULL;
	return series;
}

/* What the runs inside a side's groups say about the noise. Without groups, the variance is 0. */
struct within {
	double variance, freedom;
	double share; /* of that variance in a group's mean, on average */
};

static struct within within_groups(const struct observations *series)
{
	struct within within = { 0 };
	struct observation o;
	size_t groups = 0;

	for (size_t at = 0; observations_next(series, &at, &o); groups++) {
		within.variance += o.runs.squares;
		within.freedom += o.runs.count - 1;
		within.share += 1 / o.runs.count;
	}
	within.variance /= fmax(within.freedom, 1);
	within.share /= (double)groups;
	return within;
}

/* No observation counts for more than @ceiling, nor a group's worst run for more than its next. */
static struct moments capped(const struct observations *new, double ceiling)
{
	struct moments m = { 0 };
	struct observation o;

	for (size_t at = 0; observations_next(new, &at, &o);) {
		double excess = o.runs.worst - moments_ceiling(o.runs);

		moments_add(&m, fmin(o.runs.mean - excess / o.runs.count, ceiling));
	}
	return m;
}

/* The capped values that maximize (mean - @from) / sqrt(@squares + @weight * their squares). */
static struct moments strongest(const struct observations *new, double from, double squares,
				double weight)
{
	double low = from, high = moments_ceiling(capped(new, INFINITY));
	struct moments m = capped(new, high);

	if (m.mean <= from || m.count == 1)
		return m;
	for (int i = 0; i < 40; i++) {
		double middle = (low + high) / 2;

		/* The sign of the derivative says on which side the best ceiling lies. */
		m = capped(new, middle);
		*((middle - m.mean) * weight * m.count * (m.mean - from) <=
				  squares + weight * m.squares
			  ? &low
			  : &high) = middle;
	}
	return capped(new, high);
}

/* How the noise of both sides is pooled. None of it depends on the new values. */
struct noise {
	struct level level;
	double new_count;
	double extra; /* the variance that the new mean has more, since its groups are smaller */
	double extra_freedom;
};

static struct noise noise_of(struct level level, const struct observations *base,
			     const struct observations *new, double new_count)
{
	struct within within = within_groups(base);
	double smaller_by = fmax(within_groups(new).share - within.share, 0);

	/* A few groups can agree by chance more closely than their own runs allow. */
	level.squares = fmax(level.squares, level.freedom * within.variance * within.share);
	return (struct noise){ level, new_count, within.variance * smaller_by / new_count,
			       within.freedom };
}

/* Satterthwaite's degrees of freedom, for a pooled variance with @freedom and the extra one. */
static double freedom_of(const struct noise *noise, double freedom)
{
	const struct level *level = &noise->level;
	double pooled = level->squares / level->freedom * (level->weight + 1 / noise->new_count);

	if (noise->extra == 0)
		return freedom;
	return square(pooled + noise->extra) /
	       (square(pooled) / freedom + square(noise->extra) / noise->extra_freedom);
}

static struct evidence evidence_for_worse(const struct noise *noise, const struct observations *new)
{
	const struct level *level = &noise->level;
	/* The new side never has more say in the spread than the base. */
	double say = fmin(noise->new_count - 1, level->freedom);
	double weight = say / fmax(noise->new_count - 1, 1);
	double scale = (level->weight + 1 / noise->new_count) / (level->freedom + say);
	double squares = level->squares + noise->extra / scale;
	struct moments m = strongest(new, level->worst, squares, weight);

	return (struct evidence){ m.mean - level->worst,
				  sqrt(scale * (squares + weight * m.squares)),
				  freedom_of(noise, level->freedom + (1 - CEILING_COST) * say) };
}

/* The error is the pooled one, or that of each side's own spread if that is more. */
static struct evidence evidence_for_pass(const struct noise *noise, const struct observations *new)
{
	const struct level *level = &noise->level;
	struct moments m = observations_moments(new);
	struct within within = within_groups(new);
	double freedom = level->freedom + m.count - 1;
	double pooled = (level->squares + m.squares) / freedom * (level->weight + 1 / m.count);
	double own = fmax(m.squares / fmax(m.count - 1, 1), within.variance * within.share);
	double separate = level->squares / level->freedom * level->weight + own / m.count;

	return (struct evidence){ m.mean - level->best, sqrt(fmax(pooled + noise->extra, separate)),
				  freedom_of(noise, freedom) };
}

/* The newest one stays, since it may be the first sign of a step. */
static void set_outlier_aside(struct observations *base, double far)
{
	struct observations runs = runs_of(*base);
	struct outlier outlier = observations_find_outlier(&runs, far);
	struct observation o;
	size_t newest = 0;

	if (!outlier.found && base->members)
		outlier = observations_find_outlier(base, far);
	for (size_t at = 0; observations_next(base, &at, &o);)
		newest = outlier.is_group || o.runs.count == 1 ? o.run : SIZE_MAX;
	outlier.set_aside = outlier.found && base->logarithms && outlier.run != newest &&
			    observations_moments(base).count > MIN_BASE_RUNS;
	base->outlier = outlier;
}

static void estimate_apart(struct test *test, struct observations *base,
			   const struct observations *new, const struct criteria *criteria)
{
	set_outlier_aside(base, FAR * test->tolerance);
	test->base_outlier = base->outlier;

	struct moments a = observations_moments(base), b = observations_moments(new);
	struct level level =
		criteria->is_alarm ? level_of_steady(a)
				   : level_fit(base, b.count, test->threshold / 2, test->tolerance);
	struct noise noise = noise_of(level, base, new, b.count);
	struct noise steady = noise_of(level_of_steady(a), base, new, b.count);

	test->base_count = (size_t)a.count;
	set_change(test, level.worst, b.mean, criteria);
	struct moments shared = capped(new, moments_ceiling(capped(new, INFINITY)));
	test->shared_worsening = shared.mean - level.worst;
	test->drift = level.drift;
	test->for_worse = evidence_for_worse(&noise, new);
	test->for_pass[0] = evidence_for_pass(&noise, new);
	test->for_pass[1] = evidence_for_pass(&steady, new);
	test->spread = test->for_pass[0].error / sqrt(level.weight + 1 / b.count);
}

static struct evidence evidence_of_gaps(struct moments gaps)
{
	return (struct evidence){ gaps.mean, sqrt(gaps.squares / (gaps.count - 1) / gaps.count),
				  gaps.count - 1 };
}

/* A pair that is @far worse than all others would add more to the spread than to the mean. */
static struct moments without_stray_gap(struct moments gaps, double far)
{
	if (gaps.count <= MIN_BASE_RUNS || gaps.worst - gaps.second_worst <= far)
		return gaps;
	return moments_without(gaps, (struct moments){ .count = 1, .mean = gaps.worst });
}

static void estimate_pairs(struct test *test, const struct observations *base,
			   const struct observations *new, const struct criteria *criteria)
{
	struct moments a = { 0 }, gaps = { 0 };

	for (size_t i = 0; i < MIN(base->sample.count, new->sample.count); i++) {
		double gap = observations_value(new, i) - observations_value(base, i);

		if (isnan(gap))
			continue;
		moments_add(&a, observations_value(base, i));
		moments_add(&gaps, gap);
	}
	test->base_count = test->new_count = (size_t)gaps.count;
	if (gaps.count < MIN_BASE_RUNS)
		return;
	set_change(test, a.mean, a.mean + gaps.mean, criteria);
	test->base_outlier = observations_find_outlier(base, FAR * test->tolerance);
	test->spread = sqrt(gaps.squares / (gaps.count - 1) / 2);
	test->for_pass[0] = test->for_pass[1] = evidence_of_gaps(gaps);
	test->for_worse = evidence_of_gaps(
		test->differences ? gaps : without_stray_gap(gaps, test->tolerance));
	test->shared_worsening = test->for_worse.worsening;
}

/* Rare events vary at least as a Poisson count does, whose variance is its mean. */
static void set_alarm(struct test *test, const struct observations *base, double resolution)
{
	struct moments a = observations_moments(base);
	double variance = fmax(a.squares / (a.count - 1), fabs(a.mean));
	double error = sqrt(variance * (1 / a.count + 1 / (double)test->new_count));

	test->is_alarm = true;
	test->threshold = fmax(test->tolerance, resolution + 2 * error);
}

void test_init_designed(struct test *test, struct sample base, struct sample new,
			const struct criteria *criteria, const struct design *design)
{
	bool differences = criteria->can_be_zero || reaches_zero(base) || reaches_zero(new);
	struct observations a = { .sample = base,
				  .members = design->paired ? NULL : design->base_groups,
				  .logarithms = !differences,
				  .higher_is_better = criteria->higher_is_better };
	struct observations b = a;

	if (a.members && observations_moments(&a).count < MIN_BASE_RUNS)
		a.members = NULL;
	b.sample = new;
	b.members = a.members ? design->new_groups : NULL;

	struct moments of_base = observations_moments(&a), of_new = observations_moments(&b);
	*test = (struct test){
		.unit = design->paired ? UNIT_PAIRS
			: a.members    ? UNIT_GROUPS
				       : UNIT_RUNS,
		.base_count = (size_t)of_base.count,
		.new_count = (size_t)of_new.count,
		.differences = differences,
		.higher_is_better = criteria->higher_is_better,
		.for_worse.error = NAN,
		.error = NAN,
		.p = NAN,
		.adjusted_p = NAN,
		.margin = NAN,
		.low = NAN,
		.high = NAN,
		.outcome = OUTCOME_INCONCLUSIVE,
	};
	set_change(test, of_base.mean, of_new.mean, criteria);
	if (test->base_count < MIN_BASE_RUNS || !test->new_count)
		return;
	if (design->paired)
		estimate_pairs(test, &a, &b, criteria);
	else
		estimate_apart(test, &a, &b, criteria);
	if (isnan(test->for_worse.error))
		return;
	if (criteria->is_alarm)
		set_alarm(test, &a, criteria->resolution);
	b = runs_of(b);
	test->new_outlier = observations_find_outlier(&b, FAR * test->tolerance);
	test->error = test->for_pass[0].error;
	test->freedom = test->for_pass[0].freedom;

	const struct evidence *worse = &test->for_worse;
	if (worse->error > 0)
		test->p = t_upper_tail(worse->worsening / worse->error, worse->freedom);
	else
		test->p = worse->worsening > 0 ? 0 : 1;
}

void test_init(struct test *test, struct sample base, struct sample new,
	       const struct criteria *criteria)
{
	test_init_designed(test, base, new, criteria, &(struct design){ 0 });
}
