/* A comparison as JSON, with every run's value. schemas/compare.schema.json describes it. */
#include <math.h>

#include "analyze/compare/print.h"
#include "analyze/print/result.h"
#include "format/base/text.h"

#define JSON_VERSION 1

json_t *json_of_number(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

/* A database from elsewhere, or an argument, may hold anything. */
json_t *json_of_text(const char *string)
{
	AUTO_BUFFER struct buffer valid = { 0 };

	if (!string)
		return json_null();
	text_append_utf8(&valid, bytes_of(string));
	return valid.failed ? NULL : json_string(buffer_string(&valid));
}

/* These two take over @item, and give up the container on failure. */
static json_t *appended(json_t *array, json_t *item)
{
	if (json_array_append_new(array, item) == 0)
		return array;
	json_decref(array);
	return NULL;
}

static json_t *merged(json_t *object, json_t *item)
{
	if (json_object_update_new(object, item) == 0)
		return object;
	json_decref(object);
	return NULL;
}

static json_t *values_json(struct sample sample)
{
	json_t *array = json_array();

	for (size_t i = 0; i < sample.count; i++)
		array = appended(array, json_of_number(sample.values[i]));
	return array;
}

/* For each run, null if its value is exact. */
static json_t *bounds_json(const struct metric *metric, enum side side)
{
	json_t *array = json_array();

	for (size_t i = 0; i < metric->samples[side].count; i++) {
		double left_out = fmax(metric->left_out[side].values[i], 0);

		array = appended(array,
				 metric_is_exact(metric, side, i)
					 ? json_null()
					 : json_pack("{so so so}", "low",
						     json_of_number(metric->lows[side].values[i]),
						     "high",
						     json_of_number(metric->highs[side].values[i]),
						     "left_out", json_of_number(left_out)));
	}
	return array;
}

static json_t *runs_json(const struct comparison *c, enum side side)
{
	json_t *array = json_array();

	for (size_t i = 0; i < c->runs[side].count; i++) {
		const struct compared_run *run = &c->runs[side].items[i];

		array = appended(array,
				 json_pack("{so so so so so so}", "uuid", json_of_text(run->uuid),
					   "group", json_of_text(run->group), "name",
					   json_of_text(run->name), "started_at",
					   json_of_text(run->started_at), "gpu",
					   json_of_text(run->machine[CONCERN_GPU]), "kernel",
					   json_of_text(run->machine[CONCERN_KERNEL])));
	}
	return array;
}

static json_t *fraction_at(const struct finding *finding, double worsening)
{
	double base = finding->test.base;

	return json_of_number((finding_value_at(finding, worsening) - base) / fabs(base));
}

static json_t *test_json(const struct finding *finding)
{
	const struct test *test = &finding->test;
	double ends[2];

	finding_interval(finding, ends);
	return json_pack("{ss ss so so so so so so so so}", "better",
			 test->higher_is_better ? "higher" : "lower", "scale",
			 test->differences ? "difference" : "ratio", "base",
			 json_of_number(test->base), "new", json_of_number(test->new), "change",
			 fraction_at(finding, test->worsening), "change_low",
			 fraction_at(finding, ends[0]), "change_high",
			 fraction_at(finding, ends[1]), "p", json_of_number(test->p), "base_values",
			 values_json(finding->metric->samples[SIDE_BASE]), "base_bounds",
			 bounds_json(finding->metric, SIDE_BASE));
}

static json_t *attribution_json(struct attribution part)
{
	return part.name ? json_pack("{so so}", "name", json_of_text(part.name), "share",
				     json_of_number(part.share))
			 : json_null();
}

static json_t *functions_json(const struct grown_functions *grown)
{
	json_t *array = json_array();

	for (const struct grown_function *f = grown->items; f < grown->items + grown->count; f++)
		array = appended(array,
				 json_pack("{so so so so so}", "process", json_of_text(f->process),
					   "function", json_of_text(f->function), "module",
					   json_of_text(f->module), "base_ns",
					   json_of_number(f->base_ns), "new_ns",
					   json_of_number(f->new_ns)));
	return array;
}

static json_t *outlier_json(struct outlier outlier)
{
	return outlier.found ? json_pack("{sI sb sb}", "run", (json_int_t)outlier.run, "is_group",
					 outlier.is_group, "set_aside", outlier.set_aside)
			     : json_null();
}

static json_t *noise_json(const struct finding *finding)
{
	const struct test *test = &finding->test;

	return json_pack("{so so so sb}", "base_outlier", outlier_json(test->base_outlier),
			 "new_outlier", outlier_json(test->new_outlier), "drift",
			 test->drift == 0 ? json_null() : fraction_at(finding, test->drift),
			 "drift_explains", test->drift_explains);
}

static json_t *gate_json(const struct finding *finding)
{
	return json_pack(
		"{so so so so so so so so sb}", "threshold",
		json_of_number(finding->criteria.threshold), "tolerance",
		json_of_number(finding->criteria.tolerance), "adjusted_p",
		json_of_number(finding->test.adjusted_p), "detectable_change",
		finding_is_beyond_whole(finding, finding->detectable)
			? json_null()
			: fraction_at(finding, finding->detectable),
		"runs_needed",
		finding->runs_needed ? json_integer((json_int_t)finding->runs_needed) : json_null(),
		"process", attribution_json(finding->process), "stage",
		attribution_json(finding->stage), "functions", functions_json(&finding->functions),
		"in_doubt", finding->doubt && finding->outcome == OUTCOME_INCONCLUSIVE);
}

static json_t *budget_json(const struct finding *finding)
{
	return json_pack(
		"{ss so so sI sI}", "operator", finding->budget->at_least ? ">=" : "<=", "limit",
		json_of_number(finding->budget->limit), "median", json_of_number(finding->median),
		"runs_over", (json_int_t)finding->runs_over, "runs_in_doubt",
		(json_int_t)finding->runs_in_doubt);
}

static json_t *finding_json(const struct comparison *c, const struct finding *finding)
{
	AUTO_BUFFER struct buffer explanation = { 0 };
	const struct metric *metric = finding->metric;
	json_t *object = json_pack(
		"{so so so so so so}", "metric", json_of_text(metric->name), "scope",
		json_of_text(metric->scope), "scope_kind", json_of_text(metric->scope_kind), "unit",
		json_of_text(metric->unit), "new_values", values_json(metric->samples[SIDE_NEW]),
		"new_bounds", bounds_json(metric, SIDE_NEW));

	object = merged(object,
			finding->role == ROLE_BUDGET ? budget_json(finding) : test_json(finding));
	if (finding->role == ROLE_INFORMATION)
		return object;
	if (finding->role == ROLE_GATE)
		object = merged(merged(object, gate_json(finding)), noise_json(finding));
	phrase_explanation(&explanation, c, finding);
	return merged(object, json_pack("{ss so}", "verdict", outcome_name(finding->outcome),
					"explanation", json_of_text(buffer_string(&explanation))));
}

static json_t *findings_json(const struct comparison *c, enum role role)
{
	json_t *array = json_array();

	for (size_t i = 0; i < c->findings.count; i++)
		if (c->findings.items[i].role == role)
			array = appended(array, finding_json(c, &c->findings.items[i]));
	return array;
}

static json_t *warnings_json(const struct comparison *c)
{
	json_t *array = json_array();

	for (size_t i = 0; i < c->warnings.count; i++) {
		const struct warning *warning = &c->warnings.items[i];

		array = appended(array,
				 json_pack("{ss sb so}", "kind", concern_names[warning->concern],
					   "blocking", warning->blocking, "text",
					   json_of_text(warning->text)));
	}
	return array;
}

json_t *comparison_json(const struct comparison *c, const char *headline, struct error *err)
{
	static const char *const units[] = {
		[UNIT_RUNS] = "runs", [UNIT_GROUPS] = "groups", [UNIT_PAIRS] = "pairs"
	};
	AUTO_BUFFER struct buffer summary = { 0 };

	phrase_summary(&summary, c);

	json_t *object = json_pack(
		"{so si ss so ss so sf so so so so so so}", "headline", json_of_text(headline),
		"version", JSON_VERSION, "verdict", outcome_name(c->outcome), "summary",
		summary.failed ? NULL : json_of_text(buffer_string(&summary)), "tested",
		units[c->unit], "group_by",
		json_of_text(c->unit == UNIT_GROUPS ? c->group_by : NULL), "alpha",
		c->policy->alpha, "warnings", warnings_json(c), "base_runs",
		runs_json(c, SIDE_BASE), "new_runs", runs_json(c, SIDE_NEW), "gates",
		findings_json(c, ROLE_GATE), "budgets", findings_json(c, ROLE_BUDGET),
		"information", findings_json(c, ROLE_INFORMATION));

	if (!object)
		error_no_memory(err);
	return object;
}

int comparison_print_json(const struct comparison *c, const char *headline, FILE *out,
			  struct error *err)
{
	json_auto_t *object = comparison_json(c, headline, err);

	if (!object)
		return -1;
	json_dumpf(object, out, JSON_STYLE | JSON_INDENT(1));
	fputc('\n', out);
	return 0;
}
