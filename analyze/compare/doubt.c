/*
 * A metric's value comes from the jobs that are sure, and its bounds say what it can be with the
 * others. Take gpu.exec.mean with a value of 2.0 ms and bounds of 1.6 to 2.3 ms in the base.
 *
 * If the new runs have 1.4 to 1.6 ms, they pass whatever the others took, and with 2.5 to 3 ms they
 * regressed. But equal builds have overlapping bounds, which prove nothing. They pass if the value,
 * the worse bound and the share left out have all stayed as they were. So a value of 2.0 ms with
 * 1.6 to 3.1 ms does not pass: the jobs that were left out now stay longer on their engine.
 */
#include "analyze/compare/doubt.h"

#include <math.h>
#include <stdio.h>

/* So small a share of jobs or frames is left out of most runs, at their edges. */
#define SMALL_SHARE 0.01

/* One run's value of a metric that was stored without bounds. */
struct figure {
	const struct comparison *c;
	const struct metric *metric;
	enum side side;
	size_t run;
	double counted, left_out;
};

struct range {
	double low, high;
};

static bool is_of_frames(const struct metric *metric)
{
	return strncmp(metric->name, "frame.", 6) == 0;
}

/* The value of another metric in the same scope and run, or NAN. */
static double sibling(const struct figure *f, const char *name)
{
	const struct metric *other =
		comparison_metric(f->c, name, f->metric->scope, f->metric->scope_kind);

	return other ? other->samples[f->side].values[f->run] : (double)NAN;
}

static double count_of(const struct figure *f)
{
	if (strncmp(f->metric->name, "gpu.elapsed.", strlen("gpu.elapsed.")) == 0)
		return sibling(f, "gpu.submissions");
	if (strcmp(f->metric->scope_kind, "span") == 0)
		return sibling(f, "span.count");
	return sibling(f, is_of_frames(f->metric) ? "frame.count" : "gpu.jobs");
}

/* For gpu.exec.p95 and "max", the value of gpu.exec.max. */
static double statistic(const struct figure *f, const char *which)
{
	const char *name = f->metric->name;
	char other[128];

	snprintf(other, sizeof(other), "%.*s.%s", (int)(strrchr(name, '.') - name), name, which);
	return sibling(f, other);
}

/* The sure value at @rank, from 0 to 1, interpolated between the percentiles that were stored. */
static double value_at_rank(const struct figure *f, double rank)
{
	static const struct {
		const char *name;
		double rank;
	} stored[] = { { "p50", 0.5 }, { "p95", 0.95 }, { "p99", 0.99 }, { "max", 1 } };
	double from_rank = 0, from = 0;

	for (size_t i = 0; i < ARRAY_SIZE(stored); i++) {
		double to = statistic(f, stored[i].name);

		if (rank <= stored[i].rank)
			return from + (to - from) * fmax(rank - from_rank, 0) /
					      (stored[i].rank - from_rank);
		from_rank = stored[i].rank;
		from = to;
	}
	return INFINITY;
}

/* The most that those left out add to a sum. A few are taken to be like the @longest sure one. */
static double most_added(const struct figure *f, double longest)
{
	if (f->left_out > SMALL_SHARE * (f->counted + f->left_out))
		return INFINITY;
	return f->left_out * fmax(longest, sibling(f, "gpu.stuck"));
}

static struct range estimate_range(const struct figure *f, double value)
{
	const char *name = f->metric->name, *last = strrchr(name, '.');
	double all = f->counted + f->left_out, kept = f->counted / all;
	bool frames = is_of_frames(f->metric);

	if (!last || !(kept > 0))
		return (struct range){ 0, INFINITY };
	if (strcmp(f->metric->unit, "count") == 0)
		return (struct range){ value, value + f->left_out };
	if (strcmp(last, ".max") == 0)
		return (struct range){ value, INFINITY };
	if (last[1] == 'p') {
		double rank = strtod(last + 2, NULL) / 100;

		return (struct range){ value_at_rank(f, 1 - (1 - rank) / kept),
				       value_at_rank(f, rank / kept) };
	}

	double added = most_added(f, frames			  ? sibling(f, "frame.time.max")
				     : strcmp(last, ".mean") == 0 ? statistic(f, "max")
								  : sibling(f, "gpu.exec.max"));
	if (strcmp(last, ".mean") == 0)
		return (struct range){ value * kept, value * kept + added / all };
	if (strcmp(name, "gpu.time") == 0)
		return (struct range){ value, value + added };
	if (strcmp(name, "gpu.busy") == 0)
		return (struct range){ value,
				       fmin(value * (1 + added / sibling(f, "gpu.time")), 1) };
	if (strcmp(name, "frame.fps") == 0)
		return (struct range){ all / (f->counted / value + added / (double)NS_PER_S),
				       value / kept };
	return (struct range){ 0, value / kept };
}

static void fill_bounds(const struct comparison *c, struct metric *metric, enum side side,
			size_t run)
{
	struct figure f = { .c = c, .metric = metric, .side = side, .run = run };
	double value = metric->samples[side].values[run];
	double left_out = metric->left_out[side].values[run];
	struct range range = { value, value };

	if (isnan(value) || !isnan(metric->lows[side].values[run]))
		return;
	if (left_out > 0) {
		f.counted = count_of(&f);
		f.left_out = left_out;
		range = estimate_range(&f, value);
		metric->has_estimated_bounds = true;
	}
	metric->lows[side].values[run] = isnan(range.low) ? 0 : range.low;
	metric->highs[side].values[run] = isnan(range.high) ? (double)INFINITY : range.high;
}

void doubt_fill_bounds(struct comparison *c)
{
	for (size_t i = 0; i < c->metrics.count; i++)
		for (enum side side = 0; side < SIDE_COUNT; side++)
			for (size_t run = 0; run < c->runs[side].count; run++)
				fill_bounds(c, c->metrics.items[i], side, run);
}

static bool has_bounds(const struct metric *metric, enum side side)
{
	for (size_t run = 0; run < metric->samples[side].count; run++)
		if (!metric_is_exact(metric, side, run))
			return true;
	return false;
}

/* A side without a finite bound gives a test that is inconclusive. */
static struct test decided(const struct comparison *c, struct sample base, struct sample new,
			   const struct criteria *criteria, double alpha)
{
	struct test test, *family = &test;

	for (size_t i = 0; i < base.count + new.count; i++)
		if (isinf(i < base.count ? base.values[i] : new.values[i - base.count]))
			return (struct test){ .outcome = OUTCOME_INCONCLUSIVE, .worsening = NAN };
	test_init_designed(&test, base, new, criteria, &c->design);
	tests_decide(&family, 1, alpha);
	return test;
}

/* Whether the share of jobs or frames that is left out has surely grown by more than a trifle. */
static int share_grew(const struct comparison *c, struct finding *finding, struct error *err)
{
	size_t base_count = c->runs[SIDE_BASE].count, new_count = c->runs[SIDE_NEW].count;
	AUTO_FREE double *values = allocate(base_count + new_count, sizeof(double), err);

	if (!values)
		return -1;

	struct sample shares[SIDE_COUNT] = { { values, base_count },
					     { values + base_count, new_count } };
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (size_t run = 0; run < shares[side].count; run++) {
			struct figure f = { c, finding->metric, side, run, 0, 0 };
			double left_out = fmax(finding->metric->left_out[side].values[run], 0);
			/* gpu.jobs counts the jobs in doubt, but frame.count only sure frames. */
			double all = count_of(&f) + (is_of_frames(f.metric) ? left_out : 0);

			shares[side].values[run] = left_out / fmax(fmax(all, left_out), 1);
		}
	}

	struct test test = decided(c, shares[SIDE_BASE], shares[SIDE_NEW],
				   &(struct criteria){ .can_be_zero = true }, comparison_alpha(c));
	finding->left_out_share[SIDE_BASE] = test.base;
	finding->left_out_share[SIDE_NEW] = test.new;
	return test.worsening - test.margin > SMALL_SHARE;
}

int doubt_judge_gate(const struct comparison *c, struct finding *finding, size_t family,
		     struct error *err)
{
	const struct metric *metric = finding->metric;
	const struct criteria *criteria = &finding->criteria;
	const struct sample *best = criteria->higher_is_better ? metric->highs : metric->lows;
	const struct sample *worst = criteria->higher_is_better ? metric->lows : metric->highs;
	double alpha = comparison_alpha(c);

	if ((!has_bounds(metric, SIDE_BASE) && !has_bounds(metric, SIDE_NEW)) ||
	    sample_present(best[SIDE_BASE]) < MIN_BASE_RUNS || !sample_present(best[SIDE_NEW]))
		return 0;

	int grew = share_grew(c, finding, err);
	if (grew < 0)
		return -1;

	struct test at_best =
		decided(c, worst[SIDE_BASE], best[SIDE_NEW], criteria, alpha / (double)family);
	struct test at_worst = decided(c, best[SIDE_BASE], worst[SIDE_NEW], criteria, alpha);
	struct test of_best = decided(c, best[SIDE_BASE], best[SIDE_NEW], criteria, alpha);
	struct test of_worst = decided(c, worst[SIDE_BASE], worst[SIDE_NEW], criteria, alpha);

	if (at_best.outcome == OUTCOME_REGRESSED) {
		if (finding->outcome != OUTCOME_REGRESSED)
			finding->doubt = DOUBT_WORSE_AT_BEST;
		finding->outcome = OUTCOME_REGRESSED;
		return 0;
	}
	if (at_worst.outcome == OUTCOME_PASS && finding->outcome != OUTCOME_REGRESSED) {
		finding->outcome = OUTCOME_PASS;
		return 0;
	}
	if (finding->outcome == OUTCOME_REGRESSED) {
		const double *share = finding->left_out_share;

		if (metric->has_estimated_bounds &&
		    fabs(share[SIDE_BASE] - share[SIDE_NEW]) > SMALL_SHARE)
			finding->doubt = DOUBT_COUNTS_OTHERS;
		/* A value also rises when other jobs than before are left out of it. */
		if (!metric->has_estimated_bounds && (of_best.worsening <= of_best.threshold ||
						      of_worst.worsening <= of_worst.threshold))
			finding->doubt = at_worst.outcome == OUTCOME_PASS ? DOUBT_FINE_AT_WORST
									  : DOUBT_BOUNDS_DISAGREE;
	} else if (metric->has_estimated_bounds) {
		if (finding->outcome == OUTCOME_PASS || isnan(at_worst.worsening))
			finding->doubt = DOUBT_NO_BOUNDS;
	} else if (grew) {
		finding->doubt = DOUBT_GREW;
	} else if (of_worst.outcome != OUTCOME_PASS) {
		/* Where the values are too noisy as well, more runs are the remedy. */
		if (finding->outcome == OUTCOME_PASS || isnan(finding->test.p))
			finding->doubt = DOUBT_WORSE_BOUND;
	} else if (isnan(finding->test.p)) {
		finding->doubt = DOUBT_NO_VALUE;
	}
	if (finding->doubt)
		finding->outcome =
			finding->doubt == DOUBT_FINE_AT_WORST ? OUTCOME_PASS : OUTCOME_INCONCLUSIVE;
	return 0;
}
