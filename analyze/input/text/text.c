/*
 * Turns the text of ftrace, `trace-cmd report` or `perf script` into records: first a prelude of
 * definitions, thread names and gaps, then the events in time order.
 */
#include "format/base/text.h"

#include "analyze/input/format.h"
#include "analyze/input/text/survey.h"

#define EVENTS_PER_WATERMARK 256
#define MAX_QUOTED_SIZE 100

struct text_reader {
	struct mapping mapping;
	struct text_survey survey;
	struct buffer skipped_note;
	struct buffer cut_note;
	struct buffer payload;

	record_list queue; /* records to yield before another line is taken */
	size_t queue_next;
	uint64_t event_count;
	bool begun;
	bool ended;
};

static void write_notes(struct text_reader *t)
{
	const struct text_survey *s = &t->survey;
	struct bytes first = bytes_trim(s->skipped.first);

	if (s->cut_off)
		buffer_printf(&t->cut_note,
			      "line %llu has no line end and may be cut short, so it was left out; "
			      "if it is whole, add a line end",
			      (unsigned long long)s->line_count + 1);
	if (s->skipped.count == 0)
		return;
	buffer_printf(&t->skipped_note, "%llu %s line %llu", (unsigned long long)s->skipped.count,
		      s->skipped.count == 1 ? "line was not understood; it is"
					    : "lines were not understood; the first is",
		      (unsigned long long)s->skipped.first_number);
	if (s->skipped.first.size > TEXT_MAX_LINE_SIZE)
		buffer_printf(&t->skipped_note, ", longer than the limit of %d bytes",
			      TEXT_MAX_LINE_SIZE);
	buffer_printf(&t->skipped_note, ": ");
	text_append_printable(&t->skipped_note,
			      (struct bytes){ first.data, MIN(first.size, MAX_QUOTED_SIZE) });
	if (first.size > MAX_QUOTED_SIZE)
		buffer_printf(&t->skipped_note, "...");
}

static int enqueue_note(struct text_reader *t, struct buffer *note, struct error *err)
{
	if (note->size == 0)
		return 0;
	text_message("warning: %s", buffer_string(note));

	struct record record = { RECORD_NOTE, .pair = { bytes_of("text"), buffer_bytes(note) } };

	return buffer_check(note, err) < 0 ? -1 : record_list_append(&t->queue, record, err);
}

static int refuse(struct text_reader *t, struct error *err)
{
	struct buffer *note = t->cut_note.size ? &t->cut_note : &t->skipped_note;

	if (t->survey.overwritten != UNKNOWN && note->size == 0)
		return error_set(err, "this trace has no events; enable some, and record again");
	error_set(err,
		  "it is not a Fenceline log or a trace.dat, and no line of it is a trace event "
		  "timed in seconds");
	if (note->size)
		error_add_remedy(err, "%s", buffer_string(note));
	return error_remedy(err, "record with fenceline-record or trace-cmd");
}

static int enqueue_definitions(struct text_reader *t, struct error *err)
{
	const struct text_survey *s = &t->survey;
	const struct text_stream *stream;

	if (record_list_append(&t->queue, (struct record){ RECORD_LAYOUT, .layout = TEXT_LAYOUT },
			       err) < 0)
		return -1;
	map_for_each(&s->streams, stream) {
		if (record_list_append(
			    &t->queue,
			    (struct record){ RECORD_STREAM, .stream = stream->definition },
			    err) < 0)
			return -1;
	}
	for (size_t i = 0; i < s->formats.list.count; i++) {
		const struct text_format *from = s->formats.list.items[i];
		struct record_format format = { from->system, buffer_bytes(&from->text) };

		if (record_list_append(&t->queue,
				       (struct record){ RECORD_FORMAT, .format = format }, err) < 0)
			return -1;
	}
	return record_list_append(
		&t->queue, (struct record){ .type = RECORD_START, .ts_ns = s->coverage.start_ns },
		err);
}

static int begin(struct text_reader *t, struct error *err)
{
	struct text_survey *s = &t->survey;
	const struct record_task *task;

	t->begun = true;
	if (text_survey(&t->mapping, s, err) < 0)
		return -1;
	write_notes(t);
	if (s->formats.list.count == 0)
		return refuse(t, err);
	if (enqueue_note(t, &t->skipped_note, err) < 0 || enqueue_note(t, &t->cut_note, err) < 0 ||
	    enqueue_definitions(t, err) < 0)
		return -1;
	/* A job takes its process's name from the main thread, whose first line may come later. */
	map_for_each(&s->tasks, task) {
		if ((task->name.size || task->pid != UNKNOWN) &&
		    record_list_append(&t->queue, (struct record){ RECORD_TASK, .task = *task },
				       err) < 0)
			return -1;
	}
	for (size_t i = 0; i < s->gaps.count; i++) {
		if (record_list_append(&t->queue, s->gaps.items[i], err) < 0)
			return -1;
	}
	text_order_rewind(&s->order, s->text);
	return 0;
}

static int enqueue_task_change(struct text_reader *t, const struct text_line *line,
			       struct error *err)
{
	struct record_task *task = map_get(&t->survey.tasks, (uint64_t)line->tid);

	if (!task)
		return 0;

	struct record_task now = { line->tid, line->pid == UNKNOWN ? task->pid : line->pid,
				   line->task.size ? line->task : task->name };
	bool changed = now.pid != task->pid || !bytes_equal(now.name, task->name);

	*task = now; /* also keeps the name among the pages that are resident */
	return changed ? record_list_append(
				 &t->queue,
				 (struct record){ RECORD_TASK, line->ts_ns, .task = now }, err)
		       : 0;
}

static int enqueue_event(struct text_reader *t, const struct text_line *line, struct error *err)
{
	struct record watermark = { .type = RECORD_WATERMARK, .ts_ns = line->ts_ns };
	struct text_event event;

	text_fields_parse(line, &event);

	const struct text_stream *stream = text_survey_stream(&t->survey, line, err);
	const struct text_format *format = text_formats_obtain(&t->survey.formats, &event, err);

	if (!stream || !format)
		return -1;
	text_format_encode(format, &event, line->tid, &t->payload);
	if (buffer_check(&t->payload, err) < 0 || enqueue_task_change(t, line, err) < 0)
		return -1;
	if (t->event_count++ % EVENTS_PER_WATERMARK == 0 &&
	    record_list_append(&t->queue, watermark, err) < 0)
		return -1;

	struct record_trace trace = { stream->definition.id, buffer_bytes(&t->payload) };

	return record_list_append(
		&t->queue, (struct record){ RECORD_EVENT, line->ts_ns, .trace = trace }, err);
}

static int advance(struct text_reader *t, struct error *err)
{
	struct record end = { RECORD_END, t->survey.coverage.last_ns, .end = { UNKNOWN } };
	struct text_line line;
	int status = text_order_next(&t->survey.order, &t->mapping, &line, err);

	if (status)
		return status < 0 ? -1 : enqueue_event(t, &line, err);
	t->ended = true;
	return t->survey.cut_off ? 0 : record_list_append(&t->queue, end, err);
}

static int text_next(void *reader, struct record *ret, struct error *err)
{
	struct text_reader *t = reader;

	while (t->queue_next == t->queue.count) {
		if (t->ended)
			return 0;
		t->queue_next = t->queue.count = 0;
		if ((t->begun ? advance(t, err) : begin(t, err)) < 0)
			return -1;
	}
	*ret = t->queue.items[t->queue_next++];
	return 1;
}

static bool has_event_line(struct bytes text)
{
	struct text_line line = { 0 };

	while (text.size && line.kind != TEXT_EVENT)
		text_line_parse(bytes_split(&text, '\n'), &line);
	return line.kind == TEXT_EVENT;
}

/* Events may follow any amount of other text, so all text is taken. Binary formats hold NULs. */
static bool text_recognize(struct bytes file)
{
	const char *nul = memchr(file.data, '\0', file.size);

	if (!nul)
		return text_utf8_length(file) &&
		       ((uint8_t)file.data[0] >= ' ' || is_blank(file.data[0]));
	return has_event_line((struct bytes){ file.data, (size_t)(nul - file.data) });
}

static void *text_create(struct bytes file, struct error *err)
{
	struct text_reader *t = allocate(1, sizeof(*t), err);

	if (t)
		t->mapping.file = file;
	return t;
}

static void text_destroy(void *reader)
{
	struct text_reader *t = reader;

	if (!t)
		return;
	text_survey_deinit(&t->survey);
	buffer_deinit(&t->skipped_note);
	buffer_deinit(&t->cut_note);
	buffer_deinit(&t->payload);
	free(t->queue.items);
	free(t);
}

static void text_allow_trimming(void *reader)
{
	struct text_reader *t = reader;

	t->mapping.may_trim = true;
}

const struct input_format text_input = {
	.name = "trace text",
	.may_warn = true,
	.recognize = text_recognize,
	.confirm = has_event_line,
	.create = text_create,
	.next = text_next,
	.destroy = text_destroy,
	.allow_trimming = text_allow_trimming,
};
