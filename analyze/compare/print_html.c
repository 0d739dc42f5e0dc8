/*
 * A comparison as a page. analyze/web/compare/ draws it from the JSON form, to which this adds the
 * words of the other forms and the places of each plot's lines.
 */
#include <math.h>

#include "analyze/compare/print.h"
#include "analyze/print/html.h"
#include "format/base/text.h"

/* Empties @phrase. */
static json_t *take_phrase(struct buffer *phrase)
{
	json_t *text = json_of_text(buffer_string(phrase));

	phrase->size = 0;
	if (!phrase->failed)
		return text;
	json_decref(text);
	return NULL;
}

static json_t *value_at(const struct finding *finding, double worsening)
{
	return json_of_number(finding_value_at(finding, worsening));
}

static json_t *test_notes(const struct finding *finding)
{
	AUTO_BUFFER struct buffer change = { 0 };
	AUTO_BUFFER struct buffer interval = { 0 };
	const struct test *test = &finding->test;
	double ends[2];

	finding_interval(finding, ends);
	phrase_change(&change, finding, test->worsening);
	if (!isnan(test->low))
		phrase_interval(&interval, finding);
	return json_pack("{so so s[oo] so so sb}", "change", take_phrase(&change), "interval",
			 take_phrase(&interval), "bounds", value_at(finding, ends[0]),
			 value_at(finding, ends[1]), "threshold",
			 value_at(finding, test->threshold), "tolerance",
			 value_at(finding, test->tolerance), "moved", test_has_moved(test));
}

/* In the order of the findings, which the JSON form splits by role. */
static json_t *finding_notes(const struct comparison *c)
{
	static const char *const lists[] = {
		[ROLE_GATE] = "gates", [ROLE_BUDGET] = "budgets", [ROLE_INFORMATION] = "information"
	};
	AUTO_BUFFER struct buffer subject = { 0 };
	AUTO_BUFFER struct buffer absences = { 0 };
	json_auto_t *notes = json_array();
	json_int_t counts[ARRAY_SIZE(lists)] = { 0 };

	for (size_t i = 0; i < c->findings.count; i++) {
		const struct finding *finding = &c->findings.items[i];

		phrase_subject(&subject, finding);
		/* Absences that rule out a pass are already in the explanation. */
		if (!finding->missing)
			phrase_absences(&absences, finding);

		json_t *note =
			json_pack("{ss sI so so so}", "list", lists[finding->role], "index",
				  counts[finding->role]++, "subject", take_phrase(&subject),
				  "absences", take_phrase(&absences), "test",
				  finding->role == ROLE_BUDGET ? json_null() : test_notes(finding));
		if (json_array_append_new(notes, note) < 0)
			return NULL;
	}
	return json_incref(notes);
}

static json_t *warning_notes(const struct comparison *c)
{
	AUTO_BUFFER struct buffer phrase = { 0 };
	json_auto_t *notes = json_array();

	for (size_t i = 0; i < c->warnings.count; i++) {
		phrase_warning(&phrase, &c->warnings.items[i]);
		if (json_array_append_new(notes, take_phrase(&phrase)) < 0)
			return NULL;
	}
	return json_incref(notes);
}

static json_t *texts_json(const string_list *texts)
{
	json_auto_t *array = json_array();

	for (size_t i = 0; i < texts->count; i++)
		if (json_array_append_new(array, json_of_text(texts->items[i])) < 0)
			return NULL;
	return json_incref(array);
}

/* As pairs, since a key need not be valid text. */
static json_t *labels_json(const struct compared_run *run)
{
	json_auto_t *array = json_array();

	for (size_t i = 0; i < run->labels.count; i++)
		if (json_array_append_new(array,
					  json_pack("[oo]", json_of_text(run->labels.items[i].key),
						    json_of_text(run->labels.items[i].value))) < 0)
			return NULL;
	return json_incref(array);
}

/* What was asked for, and what the JSON form does not say of each run. */
static json_t *side_notes(const struct comparison *c, enum side side)
{
	const struct side_request none = { 0 }, *request = c->requests ? &c->requests[side] : &none;
	json_auto_t *runs = json_array();

	for (size_t i = 0; i < c->runs[side].count; i++) {
		const struct compared_run *run = &c->runs[side].items[i];

		if (json_array_append_new(runs, json_pack("{so so}", "command",
							  json_of_text(run->command), "labels",
							  labels_json(run))) < 0)
			return NULL;
	}
	return json_pack("{so so sI sI sO}", "inputs", texts_json(&request->operands), "labels",
			 texts_json(&request->selection.labels), "last", (json_int_t)request->last,
			 "last_groups", (json_int_t)request->last_groups, "runs", runs);
}

static json_t *page_json(const struct comparison *c, const char *headline, struct error *err)
{
	AUTO_BUFFER struct buffer confidence = { 0 };

	phrase_confidence(&confidence, c);
	return json_pack("{so so so so so s{so so}}", "result", comparison_json(c, headline, err),
			 "confidence", take_phrase(&confidence), "warnings", warning_notes(c),
			 "findings", finding_notes(c), "group_by", json_of_text(c->group_by),
			 "sides", "base", side_notes(c, SIDE_BASE), "new", side_notes(c, SIDE_NEW));
}

struct plain_form {
	const struct comparison *c;
	const char *headline;
};

static int print_plain(const void *result, FILE *out, struct error *err)
{
	const struct plain_form *plain = result;

	return comparison_print_table(plain->c, plain->headline, out, err);
}

int comparison_print_html(const struct comparison *c, const char *headline, FILE *out,
			  struct error *err)
{
	json_auto_t *page = page_json(c, headline, err);
	const struct plain_form plain = { c, headline };

	if (html_begin(out, "compare", outcome_name(c->outcome), print_plain, &plain, err) < 0 ||
	    html_data(out, "comparison", page, err) < 0)
		return -1;
	html_end(out, "compare");
	return 0;
}
