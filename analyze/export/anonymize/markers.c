/*
 * The forms are those of analyze/trackers/spans/markers.c, and atrace's counters:
 *
 *	B|42|Load level			B|42|span-1
 *	S|42|Fetch|0x7f12		S|42|span-2|1
 *	C|42|Enemies|17			C|42|span-3|17
 *	Shadows (duration=1.5)		span-4 (duration=1.5)
 *	anything else			marker-1
 */
#include "analyze/export/anonymize/markers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "analyze/model/run.h"
#include "format/base/text.h"
#include "format/base/units.h"

int marker_filter_init(struct marker_filter *f, struct stand_ins *names, const char *frame_pattern,
		       struct error *err)
{
	*f = (struct marker_filter){ .names = names };
	if (frame_pattern && text_compile_pattern(&f->frame_pattern, frame_pattern, err) < 0)
		return -1;
	f->has_pattern = frame_pattern;
	return 0;
}

void marker_filter_deinit(struct marker_filter *f)
{
	if (f->has_pattern)
		regfree(&f->frame_pattern);
	buffer_deinit(&f->original);
	buffer_deinit(&f->text);
}

/* Metrics take names as one if they differ only in outer blanks or after MAX_NAME_SIZE bytes. */
struct bytes marker_filter_span(struct marker_filter *f, struct bytes name)
{
	name = bytes_trim(name);
	name.size = MIN(name.size, MAX_NAME_SIZE);
	return stand_in_name(f->names, NAME_SPAN, name);
}

static void append(struct marker_filter *f, struct bytes text)
{
	buffer_append(&f->text, text.data, text.size);
}

/* Appends the number that @text begins with, and nothing of what follows it. */
static void append_number(struct marker_filter *f, struct bytes text)
{
	char digits[40], *end;

	snprintf(digits, sizeof(digits), "%.*s", BYTES_ARGS(text));
	if (isfinite(strtod(digits, &end)))
		buffer_append(&f->text, digits, (size_t)(end - digits));
}

static bool write_gpuvis(struct marker_filter *f, struct bytes text)
{
	const char *open =
		text.data[text.size - 1] == ')' ? memrchr(text.data, '(', text.size) : NULL;

	if (!open)
		return false;

	struct bytes name = { text.data, (size_t)(open - text.data) };
	struct bytes value = { open + 1, text.size - name.size - 2 };
	struct bytes word = bytes_split(&value, '=');
	bool is_paired = bytes_is(word, "begin_ctx") || bytes_is(word, "end_ctx");

	if (!is_paired && !bytes_is(word, "duration") && !bytes_is(word, "lduration"))
		return false;
	append(f, marker_filter_span(f, name));
	buffer_printf(&f->text, " (%.*s=", BYTES_ARGS(word));
	if (is_paired)
		append(f, stand_in_name(f->names, NAME_COOKIE, value));
	else
		append_number(f, value);
	buffer_printf(&f->text, ")");
	return true;
}

static bool write_atrace(struct marker_filter *f, struct bytes text)
{
	char letter = text.data[0];
	struct bytes rest = text;
	uint64_t pid;

	if (letter == 'E') {
		buffer_printf(&f->text, "E");
		return true;
	}
	bytes_split(&rest, '|');

	struct bytes identity = rest, digits = bytes_split(&rest, '|');
	const char *bar = rest.size ? memrchr(rest.data, '|', rest.size) : NULL;
	bool has_tail = bar && (letter == 'S' || letter == 'F' || letter == 'C');

	if (!units_parse_u64(digits, &pid) || (letter != 'B' && !has_tail))
		return false;
	buffer_printf(&f->text, "%c|%" PRIu64 "%s", letter, pid,
		      digits.size < identity.size ? "|" : "");
	if (!has_tail) {
		append(f, marker_filter_span(f, rest));
		return true;
	}

	struct bytes name = { rest.data, (size_t)(bar - rest.data) };

	append(f, marker_filter_span(f, name));
	buffer_printf(&f->text, "|");
	/* A beginning and an end are paired by all that follows the letter. */
	if (letter == 'C')
		append_number(f, (struct bytes){ bar + 1, rest.size - name.size - 1 });
	else
		append(f, stand_in_name(f->names, NAME_COOKIE, identity));
	return true;
}

static bool write_span(struct marker_filter *f, struct bytes text)
{
	if (!text.size)
		return false;
	return text.size > 1 && text.data[1] != '|' ? write_gpuvis(f, text) : write_atrace(f, text);
}

static bool begins_frame(struct marker_filter *f, struct bytes text)
{
	if (!f->has_pattern)
		return false;
	f->original.size = 0;
	buffer_append(&f->original, text.data, text.size);
	return regexec(&f->frame_pattern, buffer_string(&f->original), 0, NULL, 0) == 0;
}

int marker_filter_apply(struct marker_filter *f, struct bytes text,
			struct bytes ret[MAX_MARKER_TEXTS], struct error *err)
{
	int count = 0;

	f->text.size = 0;
	if (begins_frame(f, text)) {
		snprintf(f->frame_text, sizeof(f->frame_text), "frame %" PRId64, ++f->frames);
		ret[count++] = bytes_of(f->frame_text);
	}
	if (write_span(f, text))
		ret[count++] = buffer_bytes(&f->text);
	if (!count)
		ret[count++] = stand_in_name(f->names, NAME_MARKER, text);
	return buffer_check(&f->original, err) < 0 || buffer_check(&f->text, err) < 0 ? -1 : count;
}
