/* The words in which every form of a comparison says the same things. */
#include <math.h>

#include "analyze/compare/print.h"
#include "format/base/units.h"

const char *outcome_name(enum outcome outcome)
{
	static const char *const names[] = { [OUTCOME_PASS] = "pass",
					     [OUTCOME_INCONCLUSIVE] = "inconclusive",
					     [OUTCOME_REGRESSED] = "regressed" };

	return names[outcome];
}

void phrase_amount(struct buffer *out, double value, const char *unit)
{
	bool plain = !*unit || strcmp(unit, "count") == 0 || strcmp(unit, "ratio") == 0;

	if (!isfinite(value)) {
		buffer_printf(out, "-");
		return;
	}
	if (strcmp(unit, "ns") == 0 && fabs(value) < 1e18) {
		buffer_printf(out, "%s", units_time(llround(value)).text);
		return;
	}
	if (value >= 1000 && value < 1e18)
		buffer_printf(out, "%s", units_count((uint64_t)llround(value)).text);
	else
		buffer_printf(out, "%.4g", value);
	buffer_printf(out, "%s%s", plain ? "" : " ", plain ? "" : unit);
}

void phrase_range(struct buffer *out, double low, double high, const char *unit)
{
	buffer_printf(out, "%s", isinf(high) ? "at least " : "");
	phrase_amount(out, low, unit);
	if (!isfinite(high) || low == high)
		return;
	buffer_printf(out, " to ");
	phrase_amount(out, high, unit);
}

void phrase_subject(struct buffer *out, const struct finding *finding)
{
	const struct metric *metric = finding->metric;

	buffer_printf(out, "%s%s%s", metric->name, *metric->scope ? "@" : "", metric->scope);
	if (finding->role != ROLE_BUDGET)
		return;
	buffer_printf(out, " %s ", finding->budget->at_least ? ">=" : "<=");
	phrase_amount(out, finding->budget->limit, metric->unit);
}

static bool has_negative_value(const struct metric *metric)
{
	for (enum side side = 0; side < SIDE_COUNT; side++)
		for (size_t i = 0; i < metric->samples[side].count; i++)
			if (metric->samples[side].values[i] < 0)
				return true;
	return false;
}

double finding_value_at(const struct finding *finding, double worsening)
{
	double value = test_value_at(&finding->test, worsening);

	return value < 0 && !has_negative_value(finding->metric) ? 0 : value;
}

bool finding_is_beyond_whole(const struct finding *finding, double worsening)
{
	const struct test *test = &finding->test;

	return finding->metric->info->is_share && test_value_at(test, worsening) > 1 &&
	       MAX(test->base, test_value_at(test, test->worsening)) <= 1;
}

void finding_interval(const struct finding *finding, double ret[2])
{
	const struct test *test = &finding->test;

	ret[0] = test->higher_is_better ? test->high : test->low;
	ret[1] = test->higher_is_better ? test->low : test->high;
	if (finding_is_beyond_whole(finding, ret[1])) {
		double rise = test->differences ? 1 - test->base : log(1 / test->base);

		ret[1] = test->higher_is_better ? -rise : rise;
	}
}

/* NAN where the base is zero. */
static double percentage_at(const struct finding *finding, double worsening)
{
	double base = finding->test.base;

	return base == 0 ? (double)NAN
			 : 100 * (finding_value_at(finding, worsening) - base) / fabs(base);
}

void phrase_change(struct buffer *out, const struct finding *finding, double worsening)
{
	double change = finding_value_at(finding, worsening) - finding->test.base;
	double percent = percentage_at(finding, worsening);

	if (!isfinite(change)) {
		buffer_printf(out, "-");
	} else if (fabs(percent) < LARGEST_PERCENTAGE) {
		buffer_printf(out, "%+.1f%%", percent);
	} else {
		buffer_printf(out, change > 0 ? "+" : "");
		phrase_amount(out, change, finding->metric->unit);
	}
}

/* Few noisy runs give bounds of many digits, which say only that the runs bound nothing. */
static void phrase_bound(struct buffer *out, const struct finding *finding, double worsening)
{
	double percent = percentage_at(finding, worsening);
	double measured = fabs(percentage_at(finding, finding->test.worsening));

	if (fabs(percent) >= LARGEST_PERCENTAGE &&
	    (measured < LARGEST_PERCENTAGE || fabs(percent) > 10 * measured))
		buffer_printf(out, "no bound");
	else
		phrase_change(out, finding, worsening);
}

void phrase_interval(struct buffer *out, const struct finding *finding)
{
	double ends[2];

	finding_interval(finding, ends);
	phrase_bound(out, finding, ends[0]);
	if (isnan(ends[0]))
		return;
	buffer_printf(out, " to ");
	phrase_bound(out, finding, ends[1]);
}

void phrase_detectable(struct buffer *out, const struct finding *finding)
{
	double value = test_value_at(&finding->test, finding->detectable);
	double percent = fabs(percentage_at(finding, finding->detectable));

	if (percent >= LARGEST_PERCENTAGE ||
	    value < finding_value_at(finding, finding->detectable) ||
	    finding_is_beyond_whole(finding, finding->detectable))
		buffer_printf(out, "nothing");
	else
		phrase_change(out, finding, finding->detectable);
}

void phrase_confidence(struct buffer *out, const struct comparison *c)
{
	buffer_printf(out, "%g%%", 100 - 200 * c->policy->alpha);
}

static const char *side_name(enum side side)
{
	return side == SIDE_BASE ? "base" : "new";
}

void phrase_absences(struct buffer *out, const struct finding *finding)
{
	bool any = false;

	/* A budget does not look at the base. */
	for (enum side side = finding->role == ROLE_BUDGET ? SIDE_NEW : SIDE_BASE;
	     side < SIDE_COUNT; side++) {
		struct sample sample = finding->metric->lows[side];
		size_t absent = sample.count - sample_present(sample);

		if (!absent)
			continue;
		buffer_printf(out, "%s %zu of %zu %s run%s", any ? " and" : "Missing from", absent,
			      sample.count, side_name(side), sample.count == 1 ? "" : "s");
		any = true;
	}
	if (any)
		buffer_printf(out, ".");
}

static const char *things_of(const struct finding *finding)
{
	if (strcmp(finding->metric->scope_kind, "span") == 0)
		return "spans";
	return strncmp(finding->metric->name, "frame.", 6) == 0 ? "frames" : "jobs";
}

/* The bounds of user and system time come from clock ticks, and not from anything left out. */
static bool is_of_cpu_time(const struct finding *finding)
{
	return strncmp(finding->metric->name, "cpu.", 4) == 0 ||
	       strcmp(finding->metric->scope_kind, "thread") == 0;
}

static void explain_budget(struct buffer *out, const struct finding *finding)
{
	size_t runs = sample_present(finding->metric->lows[SIDE_NEW]);

	buffer_printf(out, "%zu of %zu runs broke the budget; the median is ", finding->runs_over,
		      runs);
	phrase_range(out, finding->median_low, finding->median_high, finding->metric->unit);
	buffer_printf(out, ".");
	if (finding->runs_in_doubt && is_of_cpu_time(finding))
		buffer_printf(out, " In %zu run%s, clock ticks are too coarse to tell.",
			      finding->runs_in_doubt, finding->runs_in_doubt == 1 ? "" : "s");
	else if (finding->runs_in_doubt)
		buffer_printf(out, " In %zu run%s, the %s that were left out could break it.",
			      finding->runs_in_doubt, finding->runs_in_doubt == 1 ? "" : "s",
			      things_of(finding));
}

static void explain_doubt(struct buffer *out, const struct finding *finding)
{
	static const char *const reasons[] = {
		[DOUBT_DECIDED_NOTHING] = "",
		[DOUBT_WORSE_AT_BEST] = " With them, it is worse even at best.",
		[DOUBT_FINE_AT_WORST] = " With them, it is within the tolerance even at worst.",
		[DOUBT_BOUNDS_DISAGREE] =
			" Its bounds did not both get worse, so the change may only be in which were left out.",
		[DOUBT_COUNTS_OTHERS] =
			" The change may only be in which were left out; export the older runs again.",
		[DOUBT_NO_BOUNDS] =
			" A run does not say how long those took, so they could hide a regression.",
		[DOUBT_GREW] = " That share grew, so they could hide a regression.",
		[DOUBT_WORSE_BOUND] =
			" With them, its worse bound is not within the tolerance, so they could hide a regression.",
		[DOUBT_NO_VALUE] =
			" Too few runs have a sure value; gate on gpu.latency, which is measured.",
	};
	const double *share = finding->left_out_share;
	const char *reason = reasons[finding->doubt];

	if (finding->doubt == DOUBT_NO_VALUE && strcmp(finding->metric->scope_kind, "span") == 0)
		reason = " Too few runs have such a span that ended.";
	if (is_of_cpu_time(finding)) {
		if (finding->doubt && finding->outcome == OUTCOME_INCONCLUSIVE)
			buffer_printf(
				out,
				" Clock ticks are too coarse to tell; gate on the whole CPU time, or record longer runs.");
	} else if (finding->doubt || share[SIDE_BASE] > 0 || share[SIDE_NEW] > 0) {
		buffer_printf(out,
			      "%sIt leaves out %.3g%% of the base's %s and %.3g%% of the new.%s",
			      isnan(finding->test.p) ? "" : " ", 100 * share[SIDE_BASE],
			      things_of(finding), 100 * share[SIDE_NEW], reason);
	}
}

static void explain_place(struct buffer *out, const char *kind, struct attribution part)
{
	if (part.name)
		buffer_printf(out, " %s of the change is in %s %s (%.0f%%).",
			      part.share > 0.5 ? "Most" : "The largest part", kind, part.name,
			      100 * part.share);
}

static void explain_outlier(struct buffer *out, const struct comparison *c,
			    const struct finding *finding, enum side side, struct outlier outlier)
{
	if (!outlier.found)
		return;

	const struct compared_run *run = &c->runs[side].items[outlier.run];
	if (outlier.is_group && run->group) {
		buffer_printf(out, " The %s group with %s %s is an outlier", side_name(side),
			      c->group_by, run->group);
	} else {
		buffer_printf(out, " The %s run %s is an outlier, at ", side_name(side), run->name);
		phrase_amount(out, finding->metric->samples[side].values[outlier.run],
			      finding->metric->unit);
	}
	buffer_printf(out, "%s.", outlier.set_aside ? ", and was set aside" : "");
}

static void explain_drift(struct buffer *out, const struct finding *finding)
{
	if (finding->test.drift == 0)
		return;
	buffer_printf(out, " The base drifts by ");
	phrase_change(out, finding, finding->test.drift);
	buffer_printf(out, " from its first run to its last%s.",
		      finding->test.drift_explains ? ", which accounts for the change" : "");
}

void phrase_explanation(struct buffer *out, const struct comparison *c,
			const struct finding *finding)
{
	static const char *const units_needed[] = {
		[UNIT_RUNS] = "runs a side", [UNIT_GROUPS] = "groups a side", [UNIT_PAIRS] = "pairs"
	};
	const struct test *test = &finding->test;
	size_t base_runs = sample_present(finding->metric->lows[SIDE_BASE]);

	if (!sample_present(finding->metric->lows[SIDE_NEW])) {
		buffer_printf(out, "No new run has it.");
		return;
	}
	if (finding->role == ROLE_BUDGET) {
		explain_budget(out, finding);
	} else if (base_runs < MIN_BASE_RUNS) {
		buffer_printf(out, "The base has it in %zu run%s, and at least %d are needed.",
			      base_runs, base_runs == 1 ? "" : "s", MIN_BASE_RUNS);
		return;
	} else if (!isnan(test->p)) {
		phrase_change(out, finding, test->worsening);
		buffer_printf(out, " (");
		phrase_confidence(out, c);
		buffer_printf(out, " interval ");
		phrase_interval(out, finding);
		buffer_printf(out, "; %s is better).", test->higher_is_better ? "higher" : "lower");
		explain_place(out, "process", finding->process);
		explain_place(out, "stage", finding->stage);
		phrase_grown_functions(out, &finding->functions);
		explain_outlier(out, c, finding, SIDE_BASE, test->base_outlier);
		explain_outlier(out, c, finding, SIDE_NEW, test->new_outlier);
		explain_drift(out, finding);
	}
	explain_doubt(out, finding);
	if (finding->flaw) {
		buffer_printf(out, " %s, so it cannot pass.", finding->flaw);
	} else if (finding->missing) {
		buffer_printf(out, " ");
		phrase_absences(out, finding);
	} else if (test->drift_explains) {
		buffer_printf(out, " Run both builds in turn, with fenceline bench, to settle it.");
	} else if (finding->runs_needed) {
		buffer_printf(out, " About %zu %s would settle it.", finding->runs_needed,
			      units_needed[test->unit]);
	} else if (finding->role == ROLE_GATE && finding->outcome == OUTCOME_INCONCLUSIVE &&
		   !finding->doubt) {
		buffer_printf(
			out,
			" Even %d %s would not settle it: widen the tolerance, or quieten the machine.",
			MAX_PROJECTED_RUNS, units_needed[test->unit]);
	}
}

void phrase_values(struct buffer *out, const struct finding *finding, enum side side)
{
	const struct metric *metric = finding->metric;
	struct sample sample = metric->samples[side];

	buffer_printf(out, "%s:", side_name(side));
	for (size_t i = 0; i < sample.count; i++) {
		buffer_printf(out, i ? ", " : " ");
		phrase_amount(out, sample.values[i], metric->unit);
		if (metric_is_exact(metric, side, i))
			continue;
		buffer_printf(out, " (");
		phrase_range(out, metric->lows[side].values[i], metric->highs[side].values[i],
			     metric->unit);
		if (metric->left_out[side].values[i] > 0)
			buffer_printf(out, " with %.0f left out", metric->left_out[side].values[i]);
		buffer_printf(out, ")");
	}
}

void phrase_warning(struct buffer *out, const struct warning *warning)
{
	buffer_printf(out, "%s.", warning->text);
	if (warning->blocking)
		buffer_printf(out, " That rules out a pass, unless --allow %s is given.",
			      concern_names[warning->concern]);
}

static void say_unit(struct buffer *out, const struct comparison *c)
{
	size_t groups = c->group_counts[SIDE_BASE];

	if (c->unit == UNIT_PAIRS)
		buffer_printf(out, ", tested in pairs");
	else if (c->unit == UNIT_GROUPS)
		buffer_printf(out,
			      ". Runs with the same %s count as one, which makes %zu against %zu",
			      c->group_by, c->group_counts[SIDE_NEW], groups);
	else if (c->group_by && (groups || strcmp(c->group_by, "commit") != 0))
		buffer_printf(
			out,
			". Each run counts on its own, since the base has only %zu value%s of %s and grouping needs %d",
			groups, groups == 1 ? "" : "s", c->group_by, MIN_BASE_RUNS);
}

void phrase_summary(struct buffer *out, const struct comparison *c)
{
	size_t counts[OUTCOME_REGRESSED + 1] = { 0 }, new_runs = c->runs[SIDE_NEW].count;

	for (size_t i = 0; i < c->findings.count; i++)
		counts[c->findings.items[i].outcome] +=
			c->findings.items[i].role != ROLE_INFORMATION;
	buffer_printf(out, "%zu regressed, %zu inconclusive, %zu passed; %zu new run%s",
		      counts[OUTCOME_REGRESSED], counts[OUTCOME_INCONCLUSIVE], counts[OUTCOME_PASS],
		      new_runs, new_runs == 1 ? "" : "s");
	if (c->has_base) {
		buffer_printf(out, " against %zu in the base", c->runs[SIDE_BASE].count);
		say_unit(out, c);
	}
	buffer_printf(out, ".");
	phrase_suggestions(out, c);
}
