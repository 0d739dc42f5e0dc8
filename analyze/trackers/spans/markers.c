/*
 * Pairs markers into spans, in the styles of atrace and gpuvis:
 *
 *	B|PID|NAME ... E			nested, within a thread
 *	S|PID|NAME|COOKIE ... F|PID|NAME|COOKIE	by name and cookie
 *	NAME (begin_ctx=N) ... (end_ctx=N)	by number, within a process
 *	NAME (duration=MS), NAME (lduration=NS)	whole; a negative length reaches back
 */
#include "analyze/trackers/spans/markers.h"

#include <math.h>

#include "format/base/units.h"

#define KIND "marker"

static int begin(struct spans *s, const struct marker_fact *marker, uint64_t key, struct bytes name,
		 bool nested, struct error *err)
{
	struct program_span span;

	if (spans_describe(s, marker->tid, marker->ts_ns, name, &span, err) < 0)
		return -1;
	span.kind = KIND;
	return spans_begin(s, key, &span, nested, err);
}

/* Across a gap, the end may belong to another span. */
static int end(struct spans *s, uint64_t key, const struct marker_fact *marker, struct error *err)
{
	AUTO_FREE struct open_span *open = NULL;

	if (spans_take(s, key, &open, err) < 0)
		return -1;
	if (!open)
		return 0;

	int64_t start_ns = open->span.start_ns;

	if (!losses_possible(marker->from_hook ? &s->run->hook_losses : &s->run->losses, start_ns,
			     marker->ts_ns))
		open->span.duration_ns = elapsed(start_ns, marker->ts_ns);
	return spans_put(s, &open->span, err);
}

static int put_whole(struct spans *s, const struct marker_fact *marker, struct bytes name,
		     struct bytes length, double unit_ns, struct error *err)
{
	char digits[40] = "", *digits_end;
	struct program_span span;

	memcpy(digits, length.data, MIN(length.size, sizeof(digits) - 1));

	double ns = strtod(digits, &digits_end) * unit_ns;
	if (digits_end == digits || !(ns >= -(double)marker->ts_ns && ns < 0x1p61))
		return 0;
	if (spans_describe(s, marker->tid, MAX(marker->ts_ns + MIN(llround(ns), 0), 0), name, &span,
			   err) < 0)
		return -1;
	span.kind = KIND;
	span.duration_ns = llabs(llround(ns));
	return spans_put(s, &span, err);
}

static int take_gpuvis(struct spans *s, const struct marker_fact *marker, struct bytes text,
		       struct error *err)
{
	const char *open =
		text.data[text.size - 1] == ')' ? memrchr(text.data, '(', text.size) : NULL;

	if (!open)
		return 0;

	struct bytes name = { text.data, (size_t)(open - text.data) };
	struct bytes value = { open + 1, text.size - name.size - 2 };
	struct bytes word = bytes_split(&value, '=');
	uint64_t key = hash_bytes(value, hash_u64((uint64_t)run_identify(s->run, marker->tid).pid));

	if (bytes_is(word, "begin_ctx"))
		return begin(s, marker, key, name, false, err);
	if (bytes_is(word, "end_ctx"))
		return end(s, key, marker, err);
	if (bytes_is(word, "duration") || bytes_is(word, "lduration"))
		return put_whole(s, marker, name, value, bytes_is(word, "duration") ? 1e6 : 1, err);
	return 0;
}

int spans_take_marker(struct spans *s, const struct marker_fact *marker, struct error *err)
{
	struct bytes text = marker->text;
	uint64_t pid;

	if (!text.size)
		return 0;
	if (text.size > 1 && text.data[1] != '|')
		return take_gpuvis(s, marker, text, err);

	struct bytes rest = text, letter = bytes_split(&rest, '|');
	uint64_t async_key = hash_bytes(rest, 0);
	bool has_pid = units_parse_u64(bytes_split(&rest, '|'), &pid);
	const char *cookie = rest.size ? memrchr(rest.data, '|', rest.size) : NULL;

	if (bytes_is(letter, "E"))
		return end(s, (uint64_t)marker->tid, marker, err);
	if (has_pid && bytes_is(letter, "B"))
		return begin(s, marker, (uint64_t)marker->tid, rest, true, err);
	if (has_pid && cookie && bytes_is(letter, "S"))
		return begin(s, marker, async_key,
			     (struct bytes){ rest.data, (size_t)(cookie - rest.data) }, false, err);
	return bytes_is(letter, "F") ? end(s, async_key, marker, err) : 0;
}
