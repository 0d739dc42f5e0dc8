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

	phrase_change(&change, finding, test->worsening);
	if (!isnan(test->low))
		phrase_interval(&interval, finding);
	return json_pack("{so so s[oo] so so sb}", "change", take_phrase(&change), "interval",
			 take_phrase(&interval), "bounds", value_at(finding, test->low),
			 value_at(finding, test->high), "threshold",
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

static json_t *page_json(const struct comparison *c, const char *headline, struct error *err)
{
	AUTO_BUFFER struct buffer confidence = { 0 };

	phrase_confidence(&confidence, c);
	return json_pack("{so so so so}", "result", comparison_json(c, headline, err), "confidence",
			 take_phrase(&confidence), "warnings", warning_notes(c), "findings",
			 finding_notes(c));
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

	if (html_begin(out, outcome_name(c->outcome), print_plain, &plain, err) < 0 ||
	    html_data(out, "comparison", page, err) < 0)
		return -1;
	html_end(out, "compare");
	return 0;
}
