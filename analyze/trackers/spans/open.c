/* Holds open spans in bounded memory, and puts each span's row. */
#include "analyze/trackers/spans/open.h"

#include "format/base/text.h"

/* Past this, a program is beginning spans that it never ends, and the oldest are given up. */
#define MAX_OPEN_MIB 64

void spans_init(struct spans *s, struct run *run)
{
	s->run = run;
	span_tally_init(&s->tally, run);
	TAILQ_INIT(&s->by_age);
}

void spans_deinit(struct spans *s)
{
	for (struct open_span *open = TAILQ_FIRST(&s->by_age), *next; open; open = next) {
		next = TAILQ_NEXT(open, by_age);
		free(open);
	}
	span_tally_deinit(&s->tally);
	map_deinit(&s->open);
	buffer_deinit(&s->name);
}

static size_t size_of(const struct program_span *span)
{
	return sizeof(struct open_span) + strlen(span->name) + 1;
}

static int put_row(const struct spans *s, const struct program_span *span, struct error *err)
{
	return ROW_PUT(s->run->sink, err, spans, .start_ns = value_integer(span->start_ns),
		       .duration_ns = value_known(span->duration_ns),
		       .pid = value_known(span->who.pid), .tid = value_known(span->who.tid),
		       .process = value_text(span->who.process),
		       .thread = value_text(span->who.thread), .name = value_text(span->name),
		       .depth = value_known(span->depth), .cpu_ns = value_known(span->cpu_ns),
		       .user_ns = value_known(span->user_ns),
		       .system_ns = value_known(span->system_ns), .kind = value_text(span->kind));
}

int spans_put(struct spans *s, const struct program_span *span, struct error *err)
{
	struct span life = { span->start_ns, add_known(span->start_ns, span->duration_ns) };

	if (put_row(s, span, err) < 0)
		return -1;
	return window_counts(&s->run->window, life) ? span_tally_add(&s->tally, span, err) : 0;
}

int spans_describe(struct spans *s, int64_t tid, int64_t start_ns, struct bytes name,
		   struct program_span *ret, struct error *err)
{
	s->name.size = 0;
	text_append_utf8(&s->name, bytes_trim(name));
	*ret = (struct program_span){ .who = run_identify(s->run, tid),
				      .name = buffer_string(&s->name),
				      .start_ns = start_ns,
				      .duration_ns = UNKNOWN,
				      .depth = UNKNOWN,
				      .cpu_ns = UNKNOWN,
				      .user_ns = UNKNOWN,
				      .system_ns = UNKNOWN };
	return buffer_check(&s->name, err);
}

/* The caller frees it. It is the outermost of its key. */
static struct open_span *take_oldest(struct spans *s)
{
	struct open_span *open = TAILQ_FIRST(&s->by_age);

	TAILQ_REMOVE(&s->by_age, open, by_age);
	s->open_size -= size_of(&open->span);
	if (open->inner)
		open->inner->outer = NULL;
	else
		map_remove(&s->open, open->key);
	return open;
}

static int make_room(struct spans *s, struct error *err)
{
	for (; s->open_size > (size_t)MAX_OPEN_MIB << 20; s->given_up++) {
		AUTO_FREE struct open_span *oldest = take_oldest(s);

		/* The depth of the thread's later spans goes with its last open one. */
		s->limit_mattered |= oldest->is_stacked && !oldest->inner;
		if (spans_put(s, &oldest->span, err) < 0)
			return -1;
	}
	return 0;
}

int spans_begin(struct spans *s, uint64_t key, const struct program_span *span, bool is_stacked,
		struct error *err)
{
	size_t size = size_of(span);
	struct open_span *open = allocate(1, size, err);

	if (!open)
		return -1;
	*open = (struct open_span){
		.outer = map_get(&s->open, key), .key = key, .is_stacked = is_stacked, .span = *span
	};
	open->span.name = memcpy(open->name, span->name, size - sizeof(*open));
	TAILQ_INSERT_TAIL(&s->by_age, open, by_age);
	s->open_size += size;
	if (open->outer)
		open->outer->inner = open;
	if (is_stacked)
		open->span.depth = open->outer ? open->outer->span.depth + 1 : 0;
	return map_put(&s->open, key, open, err) < 0 ? -1 : make_room(s, err);
}

int spans_take(struct spans *s, uint64_t key, struct open_span **ret, struct error *err)
{
	struct open_span *open = *ret = map_remove(&s->open, key);

	if (!open) {
		s->limit_mattered |= s->given_up > 0;
		return 0;
	}
	TAILQ_REMOVE(&s->by_age, open, by_age);
	s->open_size -= size_of(&open->span);
	if (!open->outer) {
		s->limit_mattered |= open->is_stacked && open->span.depth > 0;
		return 0;
	}
	open->outer->inner = NULL;
	return map_put(&s->open, key, open->outer, err);
}

int spans_finish(struct spans *s, struct error *err)
{
	while (!TAILQ_EMPTY(&s->by_age)) {
		AUTO_FREE struct open_span *open = take_oldest(s);

		if (put_row(s, &open->span, err) < 0 ||
		    (window_counts(&s->run->window,
				   (struct span){ open->span.start_ns, FOR_EVER }) &&
		     span_tally_add_unfinished(&s->tally, &open->span, err) < 0))
			return -1;
	}
	if (s->limit_mattered &&
	    run_note(
		    s->run, err, NOTE_LIMIT,
		    "open spans took over %d MiB, so the oldest %lld have no duration, and later depths may be too low",
		    MAX_OPEN_MIB, (long long)s->given_up) < 0)
		return -1;
	return span_tally_put(&s->tally, err);
}
