/*
 * A comparison as JUnit XML: a case for each gate and budget, and one for the runs themselves. A
 * regression is a failure, and an inconclusive case an error, since CI systems count a skip as
 * green.
 */
#include "analyze/compare/print.h"
#include "analyze/print/markup.h"

struct suite {
	struct buffer properties;
	struct buffer cases;
	struct buffer name;
	struct buffer message;
	struct buffer details;
	size_t counts[OUTCOME_REGRESSED + 1];
};

static void suite_deinit(struct suite *s)
{
	buffer_deinit(&s->properties);
	buffer_deinit(&s->cases);
	buffer_deinit(&s->name);
	buffer_deinit(&s->message);
	buffer_deinit(&s->details);
}

/* Uses up the suite's name, message and details. */
static void add_case(struct suite *s, const char *class_name, enum outcome outcome)
{
	const char *element = outcome == OUTCOME_REGRESSED ? "failure" : "error";

	buffer_printf(&s->cases, "    <testcase classname=\"fenceline.%s\" name=\"", class_name);
	markup_append(&s->cases, buffer_bytes(&s->name));
	buffer_printf(&s->cases, "\">\n");
	if (outcome != OUTCOME_PASS) {
		buffer_printf(&s->cases, "      <%s type=\"%s\" message=\"", element,
			      outcome_name(outcome));
		markup_append(&s->cases, buffer_bytes(&s->message));
		buffer_printf(&s->cases, "\">");
		markup_append(&s->cases, buffer_bytes(&s->message));
		buffer_printf(&s->cases, "</%s>\n", element);
	}
	buffer_printf(&s->cases, "      <system-out>");
	markup_append(&s->cases, buffer_bytes(&s->message));
	markup_append(&s->cases, buffer_bytes(&s->details));
	buffer_printf(&s->cases, "</system-out>\n    </testcase>\n");
	s->name.size = s->message.size = s->details.size = 0;
	s->counts[outcome]++;
}

/* Uses up the suite's message. */
static void add_property(struct suite *s, const char *name)
{
	buffer_printf(&s->properties, "      <property name=\"%s\" value=\"", name);
	markup_append(&s->properties, buffer_bytes(&s->message));
	buffer_printf(&s->properties, "\"/>\n");
	s->message.size = 0;
}

/* A process may be named as a ring is, and two budgets may round to one text. */
static int make_name_unique(struct suite *s, struct map *names, struct error *err)
{
	size_t *uses = map_obtain(names, hash_bytes(buffer_bytes(&s->name), 0), sizeof(*uses), err);

	if (!uses)
		return -1;
	if (++*uses > 1)
		buffer_printf(&s->name, " (%zu)", *uses);
	return 0;
}

static void add_runs_case(struct suite *s, const struct comparison *c, bool judged)
{
	enum outcome outcome = judged ? OUTCOME_PASS : OUTCOME_INCONCLUSIVE;

	buffer_printf(&s->name, "the runs are fit to judge");
	for (size_t i = 0; i < c->warnings.count; i++) {
		buffer_printf(&s->message, i ? " " : "");
		phrase_warning(&s->message, &c->warnings.items[i]);
		if (c->warnings.items[i].blocking)
			outcome = OUTCOME_INCONCLUSIVE;
	}
	phrase_suggestions(&s->message, c);
	add_case(s, "runs", outcome);
}

int comparison_print_junit(const struct comparison *c, const char *headline, FILE *out,
			   struct error *err)
{
	AUTO(suite_deinit) struct suite s = { 0 };
	AUTO(map_deinit_free) struct map names = { 0 };
	size_t count = 0;

	buffer_printf(&s.message, "%s", headline);
	add_property(&s, "headline");
	phrase_summary(&s.message, c);
	add_property(&s, "summary");
	for (; count < c->findings.count && c->findings.items[count].role != ROLE_INFORMATION;
	     count++) {
		const struct finding *finding = &c->findings.items[count];

		phrase_subject(&s.name, finding);
		if (make_name_unique(&s, &names, err) < 0)
			return -1;
		/* Forges show a case's message, but not the suite's properties. */
		if (!count && finding->outcome != OUTCOME_PASS)
			buffer_printf(&s.message, "%s ", headline);
		phrase_explanation(&s.message, c, finding);
		for (enum side side = finding->role == ROLE_BUDGET; side < SIDE_COUNT; side++) {
			buffer_printf(&s.details, side == SIDE_NEW && s.details.size ? "; " : " ");
			phrase_values(&s.details, finding, side);
		}
		add_case(&s, finding->role == ROLE_GATE ? "gate" : "budget", finding->outcome);
	}
	add_runs_case(&s, c, count > 0);
	if (s.name.failed || s.message.failed || s.details.failed || s.cases.failed ||
	    s.properties.failed)
		return error_no_memory(err);
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
		"  <testsuite name=\"fenceline compare\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\">\n"
		"    <properties>\n%s    </properties>\n%s  </testsuite>\n</testsuites>\n",
		count + 1, s.counts[OUTCOME_REGRESSED], s.counts[OUTCOME_INCONCLUSIVE],
		buffer_string(&s.properties), buffer_string(&s.cases));
	return 0;
}
