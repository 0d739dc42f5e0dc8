/*
 * Pairs markers into spans, in the styles of atrace and gpuvis:
 *
 *	B|PID|NAME ... E			nested, within a thread
 *	S|PID|NAME|COOKIE ... F|PID|NAME|COOKIE	by name and cookie
 *	NAME (begin_ctx=N) ... (end_ctx=N)	by number, within a process
 *	NAME (duration=MS), NAME (lduration=NS)	whole; a negative length reaches back
 */
#include <math.h>
#include <sys/queue.h>

#include "analyze/trackers/tracker.h"
#include "format/base/text.h"
#include "format/base/units.h"

/* Past this, a program is beginning spans that it never ends, and the oldest are given up. */
#define MAX_OPEN_MIB 64

struct open_span {
	TAILQ_ENTRY(open_span) by_age;
	struct open_span *outer, *inner; /* with the same key */
	uint64_t key;
	struct identity who;
	int64_t start_ns;
	int64_t depth; /* UNKNOWN unless it is nested */
	const char *kind;
	int64_t cpu_ns, user_ns, system_ns;
	char name[];
};

struct spans {
	struct run *run;
	struct map open; /* the innermost span of each key */
	TAILQ_HEAD(, open_span) by_age;
	size_t open_size;
	int64_t given_up;
	bool limit_mattered;
	struct buffer name;
};

static size_t span_size(const struct open_span *span)
{
	return sizeof(*span) + strlen(span->name) + 1;
}

static void spans_deinit(void *tracker)
{
	struct spans *s = tracker;

	for (struct open_span *span = TAILQ_FIRST(&s->by_age), *next; span; span = next) {
		next = TAILQ_NEXT(span, by_age);
		free(span);
	}
	map_deinit(&s->open);
	buffer_deinit(&s->name);
}

static int put_span(const struct spans *s, const struct open_span *span, int64_t duration_ns,
		    struct error *err)
{
	return ROW_PUT(s->run->sink, err, spans, .start_ns = value_integer(span->start_ns),
		       .duration_ns = value_known(duration_ns), .pid = value_known(span->who.pid),
		       .tid = value_known(span->who.tid), .process = value_text(span->who.process),
		       .thread = value_text(span->who.thread), .name = value_text(span->name),
		       .depth = value_known(span->depth), .cpu_ns = value_known(span->cpu_ns),
		       .user_ns = value_known(span->user_ns),
		       .system_ns = value_known(span->system_ns), .kind = value_text(span->kind));
}

static struct open_span *span_create(struct spans *s, const struct marker_fact *marker,
				     struct bytes name, struct error *err)
{
	s->name.size = 0;
	text_append_utf8(&s->name, bytes_trim(name));

	struct open_span *span = buffer_check(&s->name, err) < 0
					 ? NULL
					 : allocate(1, sizeof(*span) + s->name.size + 1, err);
	if (!span)
		return NULL;
	*span = (struct open_span){ .who = run_identify(s->run, marker->tid),
				    .start_ns = marker->ts_ns,
				    .depth = UNKNOWN, .kind = "marker", .cpu_ns = UNKNOWN, .user_ns = UNKNOWN, .system_ns = UNKNOWN };
	memcpy(span->name, buffer_string(&s->name), s->name.size);
	return span;
}

/* Puts the oldest open span, with no duration. It is the outermost of its key. */
static int give_up_oldest(struct spans *s, struct error *err)
{
	AUTO_FREE struct open_span *span = TAILQ_FIRST(&s->by_age);

	TAILQ_REMOVE(&s->by_age, span, by_age);
	s->open_size -= span_size(span);
	if (span->inner)
		span->inner->outer = NULL;
	else
		map_remove(&s->open, span->key);
	return put_span(s, span, UNKNOWN, err);
}

static int make_room(struct spans *s, struct error *err)
{
	for (; s->open_size > (size_t)MAX_OPEN_MIB << 20; s->given_up++) {
		const struct open_span *oldest = TAILQ_FIRST(&s->by_age);

		/* The depth of the thread's later spans goes with its last open one. */
		s->limit_mattered |= oldest->depth != UNKNOWN && !oldest->inner;
		if (give_up_oldest(s, err) < 0)
			return -1;
	}
	return 0;
}

static int begin(struct spans *s, const struct marker_fact *marker, uint64_t key, struct bytes name,
		 bool nested, struct error *err)
{
	struct open_span *span = span_create(s, marker, name, err);

	if (!span)
		return -1;
	TAILQ_INSERT_TAIL(&s->by_age, span, by_age);
	s->open_size += span_size(span);
	span->key = key;
	span->outer = map_get(&s->open, key);
	if (span->outer)
		span->outer->inner = span;
	if (nested)
		span->depth = span->outer ? span->outer->depth + 1 : 0;
	return map_put(&s->open, key, span, err) < 0 ? -1 : make_room(s, err);
}

/* Across a gap, the end may belong to another span. */
static int end(struct spans *s, uint64_t key, int64_t ts_ns, struct error *err)
{
	AUTO_FREE struct open_span *span = map_remove(&s->open, key);

	if (!span) {
		s->limit_mattered |= s->given_up > 0;
		return 0;
	}
	TAILQ_REMOVE(&s->by_age, span, by_age);
	s->open_size -= span_size(span);
	if (span->outer) {
		span->outer->inner = NULL;
		if (map_put(&s->open, key, span->outer, err) < 0)
			return -1;
	} else {
		s->limit_mattered |= span->depth > 0;
	}
	return put_span(s, span,
			losses_possible(&s->run->losses, span->start_ns, ts_ns)
				? UNKNOWN
				: elapsed(span->start_ns, ts_ns),
			err);
}

static int spans_finish(void *tracker, struct error *err)
{
	struct spans *s = tracker;

	while (!TAILQ_EMPTY(&s->by_age))
		if (give_up_oldest(s, err) < 0)
			return -1;
	if (!s->limit_mattered)
		return 0;
	return run_note(
		s->run, err, NOTE_LIMIT,
		"open spans took over %d MiB, so the oldest %lld have no duration, and later depths may be too low",
		MAX_OPEN_MIB, (long long)s->given_up);
}

static int put_whole(struct spans *s, const struct marker_fact *marker, struct bytes name,
		     struct bytes length, double unit_ns, struct error *err)
{
	char digits[40] = "", *digits_end;

	memcpy(digits, length.data, MIN(length.size, sizeof(digits) - 1));

	double ns = strtod(digits, &digits_end) * unit_ns;
	if (digits_end == digits || !(ns >= -(double)marker->ts_ns && ns < 0x1p61))
		return 0;

	AUTO_FREE struct open_span *span = span_create(s, marker, name, err);
	if (!span)
		return -1;
	span->start_ns = MAX(span->start_ns + MIN(llround(ns), 0), 0);
	return put_span(s, span, llabs(llround(ns)), err);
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
		return end(s, key, marker->ts_ns, err);
	if (bytes_is(word, "duration") || bytes_is(word, "lduration"))
		return put_whole(s, marker, name, value, bytes_is(word, "duration") ? 1e6 : 1, err);
	return 0;
}

static int on_marker(void *tracker, const struct marker_fact *marker, struct error *err)
{
	struct spans *s = tracker;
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
		return end(s, (uint64_t)marker->tid, marker->ts_ns, err);
	if (has_pid && bytes_is(letter, "B"))
		return begin(s, marker, (uint64_t)marker->tid, rest, true, err);
	if (has_pid && cookie && bytes_is(letter, "S"))
		return begin(s, marker, async_key,
			     (struct bytes){ rest.data, (size_t)(cookie - rest.data) }, false, err);
	return bytes_is(letter, "F") ? end(s, async_key, marker->ts_ns, err) : 0;
}

static int on_span(void *tracker, const struct span_fact *fact, struct error *err)
{
	static const char *const kinds[] = { "user", "compile", "allocate", "wait_gpu", "wait_display" };
	struct spans *s = tracker;
	uint64_t key = hash_u64(hash_u64(hash_u64((uint64_t)fact->tid) + (uint64_t)fact->start_ns) + (uint64_t)fact->depth);
	const struct marker_fact at = { fact->start_ns, fact->tid, fact->name };
	struct open_span *span = map_remove(&s->open, key);

	if (span) {
		TAILQ_REMOVE(&s->by_age, span, by_age);
		s->open_size -= span_size(span);
		free(span);
	}
	span = span_create(s, &at, fact->name, err);
	if (!span)
		return -1;
	span->kind = (size_t)fact->kind < ARRAY_SIZE(kinds) ? kinds[fact->kind] : NULL;
	span->depth = fact->depth;
	if (fact->duration_ns == UNKNOWN) {
		span->key = key;
		TAILQ_INSERT_TAIL(&s->by_age, span, by_age);
		s->open_size += span_size(span);
		return map_put(&s->open, key, span, err) < 0 ? -1 : make_room(s, err);
	}
	span->cpu_ns = fact->cpu_ns;
	if (fact->cpu_ns >= 20 * NS_PER_MS) {
		span->user_ns = fact->user_ns;
		span->system_ns = fact->system_ns;
	}

	int status = put_span(s, span, fact->duration_ns, err);

	free(span);
	return status;
}

static int spans_init(void *tracker, struct run *run, struct error *err)
{
	struct spans *s = tracker;

	if (!run_wants(run, TABLE_BIT(TABLE_SPANS)))
		return 0;
	s->run = run;
	TAILQ_INIT(&s->by_age);
	if (SUBSCRIBE(&run->facts.spans, on_span, s, err) < 0)
		return -1;
	return SUBSCRIBE(&run->facts.markers, on_marker, s, err) < 0 ? -1 : 1;
}

const struct tracker_type spans_tracker = {
	.size = sizeof(struct spans),
	.init = spans_init,
	.finish = spans_finish,
	.deinit = spans_deinit,
};
