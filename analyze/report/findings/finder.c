/* Turns what a finder has said into a finding of the report's JSON. */
#include "analyze/report/findings/finder.h"

#include <stdio.h>

static json_t *integer_or_null(bool known, int64_t value)
{
	return known ? json_integer(value) : json_null();
}

static json_t *subject_json(const struct subject *subject)
{
	static const char *const types[] = {
		[SUBJECT_RANGE] = "range", [SUBJECT_TRIGGER] = "trigger",
		[SUBJECT_FRAME] = "frame", [SUBJECT_JOB] = "job",
		[SUBJECT_WAIT] = "wait",   [SUBJECT_DEPENDENCY] = "dependency"
	};

	if (!subject)
		return json_null();

	bool timed = subject->type != SUBJECT_WAIT && subject->type != SUBJECT_DEPENDENCY;

	return json_pack("{ss so so so ss? ss?}", "type", types[subject->type], "offset_ns",
			 integer_or_null(timed, subject->offset_ns), "duration_ns",
			 integer_or_null(timed, subject->duration_ns), "job_id",
			 integer_or_null(subject->job_id > 0, subject->job_id), "process",
			 subject->process, "blocked_by", subject->blocked_by);
}

void finder_put(struct finder *f, enum tone tone, const struct subject *subject)
{
	static const char *const tones[] = { [TONE_PLAIN] = "plain",
					     [TONE_GOOD] = "good",
					     [TONE_DOUBT] = "doubt",
					     [TONE_BAD] = "bad" };
	json_t *finding = json_pack("{ss ss ss ss so}", "kind", f->kind->name, "topic",
				    f->kind->topic, "tone", tones[tone], "text",
				    buffer_string(&f->sentence), "subject", subject_json(subject));

	if (json_array_append_new(f->findings, finding) < 0 || f->sentence.failed)
		f->failed = true;
	f->sentence.size = 0;
}

json_t *finder_section(const struct finder *f, const char *key)
{
	return json_object_get(f->report, key);
}

int64_t finder_sum(const struct finder *f, const char *section, const char *key)
{
	int64_t sum = 0;
	json_t *row;
	size_t i;

	json_array_foreach(finder_section(f, section), i, row)
		sum = MIN(sum + MAX(report_integer(row, key), 0), RECORD_MAX_NS);
	return sum;
}

const char *finder_note(const struct finder *f, const char *source)
{
	json_t *note;
	size_t i;

	json_array_foreach(finder_section(f, "notes"), i, note)
		if (report_text_is(note, "source", source))
			return report_text(note, "text");
	return NULL;
}

bool finder_could_not_trace(const struct finder *f)
{
	return report_integer(f->run, "events") <= 0 && finder_note(f, "trace");
}

int64_t finder_offset_ns(const struct finder *f, const json_t *row, const char *key)
{
	return report_integer(row, key) - report_origin_ns(f->report);
}

struct counted_text finder_count(int64_t count, const char *one, const char *several)
{
	struct counted_text result;

	snprintf(result.text, sizeof(result.text), "%s %s",
		 units_count((uint64_t)MAX(count, 0)).text, count == 1 ? one : several);
	return result;
}

struct clipped_text finder_process(const json_t *row, const char *key)
{
	const char *name = report_text(row, key);

	return report_clip(name ? name : "(no owner)");
}
