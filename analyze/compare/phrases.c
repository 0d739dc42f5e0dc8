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

void phrase_change(struct buffer *out, const struct finding *finding, double worsening)
{
	const struct test *test = &finding->test;
	double change = test_value_at(test, worsening) - test->base;

	if (!isfinite(change)) {
		buffer_printf(out, "-");
	} else if (test->base == 0) {
		buffer_printf(out, change > 0 ? "+" : "");
		phrase_amount(out, change, finding->metric->unit);
	} else {
		buffer_printf(out, "%+.1f%%", 100 * change / fabs(test->base));
	}
}

void phrase_interval(struct buffer *out, const struct finding *finding)
{
	const struct test *test = &finding->test;
	double margin = test->higher_is_better ? -test->margin : test->margin;

	phrase_change(out, finding, test->worsening - margin);
	if (isnan(margin))
		return;
	buffer_printf(out, " to ");
	phrase_change(out, finding, test->worsening + margin);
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

void phrase_explanation(struct buffer *out, const struct comparison *c,
			const struct finding *finding)
{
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
	}
	explain_doubt(out, finding);
	if (finding->flaw) {
		buffer_printf(out, " %s, so it cannot pass.", finding->flaw);
	} else if (finding->missing) {
		buffer_printf(out, " ");
		phrase_absences(out, finding);
	} else if (finding->runs_needed) {
		buffer_printf(out, " About %zu runs a side would settle it.", finding->runs_needed);
	} else if (finding->role == ROLE_GATE && finding->outcome == OUTCOME_INCONCLUSIVE &&
		   !finding->doubt) {
		buffer_printf(
			out,
			" Even %d runs a side would not settle it: widen the tolerance, or quieten the machine.",
			MAX_PROJECTED_RUNS);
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

void phrase_summary(struct buffer *out, const struct comparison *c)
{
	size_t counts[OUTCOME_REGRESSED + 1] = { 0 }, new_runs = c->runs[SIDE_NEW].count;

	for (size_t i = 0; i < c->findings.count; i++)
		counts[c->findings.items[i].outcome] +=
			c->findings.items[i].role != ROLE_INFORMATION;
	buffer_printf(out, "%zu regressed, %zu inconclusive, %zu passed; %zu new run%s",
		      counts[OUTCOME_REGRESSED], counts[OUTCOME_INCONCLUSIVE], counts[OUTCOME_PASS],
		      new_runs, new_runs == 1 ? "" : "s");
	if (c->has_base)
		buffer_printf(out, " against %zu in the base", c->runs[SIDE_BASE].count);
}
