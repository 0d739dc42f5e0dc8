/* A history as JSON, which schemas/history.schema.json describes, and as the page that draws it. */
#include <math.h>

#include "analyze/compare/print.h"
#include "analyze/history/print.h"
#include "analyze/print/html.h"
#include "analyze/print/result.h"

#define JSON_VERSION 1

/* A value that could not be made or added sets `failed`, so a series of them needs one check. */
struct builder {
	const struct history *h;
	struct buffer phrase;
	bool failed;
};

static void append(struct builder *b, json_t *array, json_t *item)
{
	b->failed |= json_array_append_new(array, item) < 0;
}

static json_t *merge(struct builder *b, json_t *object, json_t *more)
{
	b->failed |= json_object_update_new(object, more) < 0;
	return object;
}

/* Empties the phrase. */
static json_t *phrase_json(struct builder *b)
{
	json_t *text = json_of_text(buffer_string(&b->phrase));

	b->phrase.size = 0;
	return text;
}

static json_t *label_json(const struct builder *b, size_t commit)
{
	return json_of_text(commit == NO_INDEX ? NULL : b->h->commits.items[commit].label);
}

static json_t *end_json(const struct builder *b, const struct movement *m, size_t point)
{
	return label_json(b, series_commit(m->series, point));
}

static json_t *subject_json(const struct history_series *series)
{
	return json_pack("{so so so so}", "metric", json_of_text(series->name), "scope",
			 json_of_text(series->scope), "scope_kind",
			 json_of_text(series->scope_kind), "unit", json_of_text(series->unit));
}

static json_t *part_json(const char *name, double share)
{
	return name ? json_pack("{so so}", "name", json_of_text(name), "share",
				json_of_number(share))
		    : json_null();
}

static json_t *functions_json(struct builder *b, const struct movement *m)
{
	json_t *list = json_array();

	for (size_t i = 0; i < m->causes.functions.count; i++) {
		const struct grown_function *f = &m->causes.functions.items[i];
		bool grew = m->size.value > 0;

		append(b, list,
		       json_pack("{so so so so so}", "process", json_of_text(f->process),
				 "function", json_of_text(f->function), "module",
				 json_of_text(f->module), "before_ns",
				 json_of_number(grew ? f->base_ns : f->new_ns), "after_ns",
				 json_of_number(grew ? f->new_ns : f->base_ns)));
	}
	return list;
}

/* Its text is the phrase. */
static json_t *movement_json(struct builder *b, const struct movement *m)
{
	double size = movement_possible(m, m->size.value);
	double low = movement_possible(m, m->size.value - m->margin);
	double high = movement_possible(m, m->size.value + m->margin);

	return merge(b, subject_json(m->series),
		     json_pack("{so s[oo] so so sb so so so so}", "change",
			       json_of_number(movement_ratio(m, size)), "interval",
			       json_of_number(movement_ratio(m, low)),
			       json_of_number(movement_ratio(m, high)), "before",
			       json_of_number(movement_value(m, 0)), "after",
			       json_of_number(movement_value(m, size)), "worse",
			       movement_is_worse(m), "process",
			       part_json(m->causes.process, m->causes.process_share), "stage",
			       part_json(m->causes.stage, m->causes.stage_share), "functions",
			       functions_json(b, m), "text", phrase_json(b)));
}

static json_t *changes_json(struct builder *b, bool in_doubt)
{
	json_t *list = json_array();

	for (size_t i = 0; i < b->h->changes.count; i++) {
		const struct change *change = &b->h->changes.items[i];

		if (change->movement.in_doubt != in_doubt)
			continue;
		history_phrase_change(&b->phrase, b->h, change);
		append(b, list,
		       merge(b, movement_json(b, &change->movement),
			     json_pack("{so so so so so so sb}", "at", label_json(b, change->at),
				       "previous", label_json(b, change->previous), "earliest",
				       label_json(b, change->earliest), "latest",
				       label_json(b, change->latest), "reverts",
				       label_json(b, change->reverts), "reverted_at",
				       label_json(b, change->reverted_at), "single_commit",
				       change->is_brief)));
	}
	return list;
}

static json_t *drifts_json(struct builder *b, bool in_doubt)
{
	json_t *list = json_array();

	for (size_t i = 0; i < b->h->drifts.count; i++) {
		const struct movement *m = &b->h->drifts.items[i];

		if (m->in_doubt != in_doubt)
			continue;
		history_phrase_drift(&b->phrase, b->h, m);
		append(b, list,
		       merge(b, movement_json(b, m),
			     json_pack("{so so}", "from", end_json(b, m, m->from), "to",
				       end_json(b, m, m->to))));
	}
	return list;
}

static json_t *differences_json(struct builder *b, const struct movement *m)
{
	const struct history_run *from = series_run(b->h, m->series, m->from);
	const struct history_run *to = series_run(b->h, m->series, m->to);
	json_t *list = json_array();

	for (size_t part = 0; part < MACHINE_PARTS; part++)
		if (from->machine[part] != to->machine[part] && series_minds(b->h, m->series, part))
			append(b, list,
			       json_pack("{ss so so}", "concern", concern_names[CONCERN_GPU + part],
					 "before", json_of_text(from->machine[part]), "after",
					 json_of_text(to->machine[part])));
	return list;
}

static json_t *machine_changes_json(struct builder *b)
{
	json_t *list = json_array();

	for (size_t i = 0; i < b->h->machine_changes.count; i++) {
		const struct movement *m = &b->h->machine_changes.items[i];

		history_phrase_machine(&b->phrase, b->h, m);
		buffer_printf(&b->phrase, ": ");
		history_phrase_movement(&b->phrase, m);
		buffer_printf(&b->phrase, ".");
		append(b, list,
		       merge(b, movement_json(b, m),
			     json_pack("{so so sb so}", "at", end_json(b, m, m->to), "previous",
				       end_json(b, m, m->from), "moved",
				       step_fit_stands_out(&m->series->fit, m->size), "differences",
				       differences_json(b, m))));
	}
	return list;
}

static json_t *gates_json(struct builder *b)
{
	json_t *list = json_array();

	for (size_t i = 0; i < b->h->gates.count; i++) {
		const struct since_gate *gate = &b->h->gates.items[i];

		history_phrase_gate(&b->phrase, gate);
		append(b, list,
		       merge(b, movement_json(b, &gate->movement),
			     json_pack("{ss}", "verdict", outcome_name(gate->outcome))));
	}
	return list;
}

static json_t *one_series_json(struct builder *b, const struct history_series *series)
{
	const struct step_fit *fit = &series->fit;
	json_t *values = json_array(), *levels = json_array(), *runs = json_array();
	json_t *outlying_commits = json_array(), *outlying_runs = json_array();

	for (size_t i = 0; i < b->h->commits.count; i++) {
		size_t point = series->point_of_commit[i];
		bool has_value = point != NO_INDEX;

		append(b, values,
		       has_value ? json_of_number(series_amount(series, fit->points[point].y))
				 : json_null());
		append(b, levels,
		       has_value && fit->is_fitted
			       ? json_of_number(series_amount(series, step_fit_level(fit, point)))
			       : json_null());
		if (has_value && fit->points[point].is_outlier)
			append(b, outlying_commits, label_json(b, i));
	}
	for (size_t i = 0; i < b->h->runs.count; i++) {
		append(b, runs, json_of_number(series->values[i]));
		if (series->outlying[i])
			append(b, outlying_runs, json_integer(b->h->runs.items[i].id));
	}
	return merge(b, subject_json(series),
		     json_pack("{so so so so so}", "values", values, "levels", levels, "run_values",
			       runs, "outlying_commits", outlying_commits, "outlying_runs",
			       outlying_runs));
}

/* The runs, the commits and the series. */
static json_t *data_json(struct builder *b)
{
	const struct history *h = b->h;
	json_t *commits = json_array(), *runs = json_array(), *series = json_array();

	for (size_t i = 0; i < h->commits.count; i++) {
		const struct commit *commit = &h->commits.items[i];

		append(b, commits,
		       json_pack("{so so sI sI}", "label", label_json(b, i), "started_at",
				 json_of_text(h->runs.items[commit->first_run].started_at), "runs",
				 (json_int_t)commit->runs, "left_out",
				 (json_int_t)commit->flawed_runs));
	}
	for (size_t i = 0; i < h->runs.count; i++) {
		const struct history_run *run = &h->runs.items[i];

		append(b, runs,
		       json_pack("{sI so sI so}", "run_id", (json_int_t)run->id, "name",
				 json_of_text(run->name), "commit", (json_int_t)run->commit, "flaw",
				 json_of_text(run->flaw)));
	}
	for (size_t i = 0; i < h->series.count; i++)
		append(b, series, one_series_json(b, h->series.items[i]));
	return json_pack("{so so so}", "commits", commits, "runs", runs, "series", series);
}

static json_t *history_json(const struct history *h, struct error *err)
{
	struct builder b = { .h = h };
	json_t *warnings = json_array();

	for (size_t i = 0; i < h->warnings.count; i++)
		append(&b, warnings, json_of_text(h->warnings.items[i]));
	history_phrase_summary(&b.phrase, h);

	json_t *summary = phrase_json(&b);
	json_t *object = json_pack(
		"{si so so sf so so ss? so so so so s{so so}}", "version", JSON_VERSION, "summary",
		summary, "by", json_of_text(h->by), "alpha", h->policy->alpha, "warnings", warnings,
		"since", label_json(&b, h->since), "verdict",
		h->since == NO_INDEX ? NULL : outcome_name(h->outcome), "gates", gates_json(&b),
		"changes", changes_json(&b, false), "drifts", drifts_json(&b, false),
		"machine_changes", machine_changes_json(&b), "in_doubt", "changes",
		changes_json(&b, true), "drifts", drifts_json(&b, true));

	merge(&b, object, data_json(&b));
	if (b.failed || b.phrase.failed) {
		json_decref(take_pointer(&object));
		error_no_memory(err);
	}
	buffer_deinit(&b.phrase);
	return object;
}

int history_print_json(const struct history *h, FILE *out, struct error *err)
{
	json_auto_t *object = history_json(h, err);

	if (!object)
		return -1;
	json_dumpf(object, out, JSON_STYLE | JSON_INDENT(1));
	fputc('\n', out);
	return 0;
}

static int print_plain(const void *history, FILE *out, struct error *err)
{
	return history_print_table(history, out, err);
}

int history_print_html(const struct history *h, FILE *out, struct error *err)
{
	json_auto_t *object = history_json(h, err);

	if (!object || html_begin(out, "history", "History", print_plain, h, err) < 0 ||
	    html_data(out, "history", object, err) < 0)
		return -1;
	html_end(out, "history");
	return 0;
}
