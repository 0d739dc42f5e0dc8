/* The report for a terminal: a few lines about the run, then the top rows of each section. */
#include <math.h>

#include "analyze/print/grid.h"
#include "analyze/report/report.h"
#include "format/base/text.h"
#include "format/base/units.h"

#define MAX_VALUE_BYTES 100
#define MAX_NOTES 4
#define MAX_EVENT_NAMES 4
#define MAX_TRIGGERS 3

enum style {
	STYLE_TEXT,
	STYLE_ID,
	STYLE_COUNT,
	STYLE_TIME,
	STYLE_PERCENT,
	STYLE_RATE,
	STYLE_AMOUNT, /* in the unit that the row's `unit` names */
};

struct field {
	const char *heading;
	const char *key;
	enum style style;
};

struct listing {
	const char *key;
	size_t max_rows;
	struct field fields[9];
};

static const struct listing listings[] = {
	{ "frames",
	  4,
	  { { "Frames of", "process", STYLE_TEXT },
	    { "frames", "frames", STYLE_COUNT },
	    { "late", "late", STYLE_COUNT },
	    { "p50", "p50_ns", STYLE_TIME },
	    { "p99", "p99_ns", STYLE_TIME },
	    { "max", "max_ns", STYLE_TIME },
	    { "fps", "fps", STYLE_RATE },
	    { "1% low", "fps_low1", STYLE_RATE } } },
	{ "late_frames",
	  5,
	  { { "Late in", "process", STYLE_TEXT },
	    { "frames", "frames", STYLE_COUNT },
	    { "cause", "cause", STYLE_TEXT },
	    { "culprit", "culprit", STYLE_TEXT },
	    { "worst", "worst_ns", STYLE_TIME },
	    { "at", "worst_offset_ns", STYLE_TIME },
	    { "with a GPU clock drop", "clock_drops", STYLE_COUNT } } },
	{ "rings",
	  6,
	  { { "Ring", "timeline", STYLE_TEXT },
	    { "jobs", "jobs", STYLE_COUNT },
	    { "busy", "busy", STYLE_PERCENT },
	    { "latency p50", "latency_p50_ns", STYLE_TIME },
	    { "p95", "latency_p95_ns", STYLE_TIME },
	    { "p99", "latency_p99_ns", STYLE_TIME },
	    { "max", "latency_max_ns", STYLE_TIME } } },
	{ "processes",
	  5,
	  { { "Process", "process", STYLE_TEXT },
	    { "jobs", "jobs", STYLE_COUNT },
	    { "GPU time", "exec_ns", STYLE_TIME },
	    { "share", "share", STYLE_PERCENT },
	    { "waited", "waited_ns", STYLE_TIME },
	    { "mostly behind", "waited_behind", STYLE_TEXT } } },
	{ "threads",
	  5,
	  { { "Thread", "thread", STYLE_TEXT },
	    { "tid", "tid", STYLE_ID },
	    { "process", "process", STYLE_TEXT },
	    { "CPU time", "cpu_ns", STYLE_TIME },
	    { "of a CPU", "load", STYLE_PERCENT },
	    { "waited for one", "wait_ns", STYLE_TIME } } },
	{ "counters",
	  8,
	  { { "Counter", "name", STYLE_TEXT },
	    { "total", "value", STYLE_AMOUNT },
	    { "counted", "counted", STYLE_PERCENT } } },
};

/* NAN if there is none. */
static double number_at(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	return json_is_number(value) ? json_number_value(value) : (double)NAN;
}

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static void append_number(struct buffer *out, double number, enum style style)
{
	if (!(fabs(number) < 0x1p62))
		buffer_printf(out, isnan(number) ? "-" : "%g", number);
	else if (style == STYLE_TIME)
		buffer_printf(out, "%s", units_time(llround(number)).text);
	else if (style == STYLE_PERCENT)
		buffer_printf(out, "%.1f%%", number * 100);
	else if (style == STYLE_RATE)
		buffer_printf(out, "%.1f", number);
	else if (style == STYLE_COUNT && number >= 0)
		buffer_printf(out, "%s", units_count((uint64_t)llround(number)).text);
	else
		buffer_printf(out, style == STYLE_ID ? "%.0f" : "%.6g", number);
}

static void append_field(struct buffer *out, const json_t *row, const struct field *field)
{
	const char *text = text_at(row, field->style == STYLE_AMOUNT ? "unit" : field->key);
	double number = number_at(row, field->key);

	if (field->style == STYLE_TEXT) {
		buffer_printf(out, "%s", text ? text : "-");
	} else if (field->style != STYLE_AMOUNT) {
		append_number(out, number, field->style);
	} else if (!text || strcmp(text, "ns") == 0) {
		append_number(out, number, text ? STYLE_TIME : STYLE_COUNT);
	} else {
		append_number(out, number, STYLE_AMOUNT);
		buffer_printf(out, " %s", text);
	}
}

static int print_listing(const json_t *report, const struct listing *listing, FILE *out,
			 struct error *err)
{
	const json_t *rows = json_object_get(report, listing->key);
	size_t count = json_array_size(rows), shown = MIN(count, listing->max_rows);
	AUTO_GRID struct grid grid = { 0 };
	AUTO_BUFFER struct buffer cell = { 0 };

	if (!count)
		return 0;
	for (const struct field *field = listing->fields; field->key; field++, grid.columns++)
		if (grid_add(&grid, bytes_of(field->heading), field->style != STYLE_TEXT, err) < 0)
			return -1;
	for (size_t i = 0; i < shown * grid.columns; i++) {
		cell.size = 0;
		append_field(&cell, json_array_get(rows, i / grid.columns),
			     &listing->fields[i % grid.columns]);
		if (buffer_check(&cell, err) < 0 ||
		    grid_add(&grid, buffer_bytes(&cell), false, err) < 0)
			return -1;
	}
	fputc('\n', out);
	if (grid_print(&grid, "", out, err) < 0)
		return -1;
	if (count > shown)
		fprintf(out, "(%zu more with --json)\n", count - shown);
	return 0;
}

/* The lines at the top: each has a title, and parts with commas between them. */
struct summary {
	struct grid grid;
	struct buffer line;
	struct error *err;
	bool failed;
};

static void summary_deinit(struct summary *s)
{
	grid_deinit(&s->grid);
	buffer_deinit(&s->line);
}

static void begin_part(struct summary *s)
{
	buffer_append(&s->line, ", ", s->line.size ? 2 : 0);
}

static void add_text(struct summary *s, const char *before, const char *text)
{
	if (!text)
		return;

	size_t size = strlen(text);
	if (size > MAX_VALUE_BYTES)
		for (size = MAX_VALUE_BYTES; (text[size] & 0xc0) == 0x80;)
			size--;
	begin_part(s);
	buffer_printf(&s->line, "%s%.*s%s", before, (int)size, text, text[size] ? "..." : "");
}

/* Leaves out what is zero or unknown. */
static void add_number(struct summary *s, double number, enum style style, const char *after)
{
	if (!(number > 0))
		return;
	begin_part(s);
	append_number(&s->line, number, style);
	buffer_printf(&s->line, "%s", after);
}

static void add_count(struct summary *s, double count, const char *one, const char *several)
{
	add_number(s, count, STYLE_COUNT, count > 1 ? several : one);
}

static void end_line(struct summary *s, const char *title)
{
	if (s->line.size && !s->failed)
		s->failed = buffer_check(&s->line, s->err) < 0 ||
			    grid_add(&s->grid, bytes_of(title), false, s->err) < 0 ||
			    grid_add(&s->grid, buffer_bytes(&s->line), false, s->err) < 0;
	s->line.size = 0;
}

static bool has_jobs(const json_t *report)
{
	return json_array_size(json_object_get(report, "rings")) ||
	       number_at(json_object_get(report, "totals"), "gpu.incomplete") > 0;
}

/* What a trace holds, when it holds nothing that the rest of the report would show. */
static void describe_events(struct summary *s, const json_t *report)
{
	size_t shown = 0;
	const char *name;
	json_t *count;

	if (has_jobs(report) || json_array_size(json_object_get(report, "threads")))
		return;
	json_object_foreach(json_object_get(report, "event_counts"), name, count) {
		if (!json_integer_value(count) || shown++ == MAX_EVENT_NAMES)
			break;
		add_text(s, "", name);
		buffer_printf(&s->line, " (%lld)", (long long)json_integer_value(count));
	}
	if (shown)
		buffer_printf(&s->line, "; export --events gives them all as rows");
	end_line(s, "Events");
}

static void describe_run(struct summary *s, const json_t *report)
{
	const json_t *run = json_object_get(report, "run"),
		     *totals = json_object_get(report, "totals");
	const char *key;
	json_t *value;

	add_text(s, "", text_at(run, "name"));
	add_text(s, "", text_at(run, "started_at"));
	json_object_foreach(json_object_get(report, "labels"), key, value) {
		add_text(s, "", key);
		buffer_printf(&s->line, "=%s",
			      json_is_string(value) ? json_string_value(value) : "");
	}
	end_line(s, "Run");

	add_text(s, "", text_at(run, "host"));
	add_text(s, "Linux ", text_at(run, "kernel"));
	add_text(s, "", text_at(run, "cpu_model"));
	add_text(s, "", text_at(run, "gpu"));
	end_line(s, "Machine");

	add_text(s, "", text_at(run, "command"));
	add_text(s, "exit status ", text_at(json_object_get(report, "info"), "exit_status"));
	end_line(s, "Command");

	add_number(s, number_at(run, "last_ns") - number_at(run, "first_ns"), STYLE_TIME, "");
	add_count(s, number_at(run, "events"), " event", " events");
	add_count(s, number_at(totals, "gpu.jobs"), " GPU job", " GPU jobs");
	if (!(number_at(totals, "gpu.jobs") > 0))
		add_text(s, "", has_jobs(report) ? "no complete GPU jobs" : "no GPU jobs");
	add_number(s, number_at(totals, "cpu.time"), STYLE_TIME, " of CPU time");
	if (number_at(totals, "counter.ipc") > 0)
		buffer_printf(&s->line, ", IPC %.2f", number_at(totals, "counter.ipc"));
	end_line(s, "Recorded");
}

static void describe_stuck_job(struct summary *s, const json_t *trigger)
{
	add_text(s, "process ", text_at(trigger, "process"));
	add_text(s, "", text_at(trigger, "process") ? NULL : "owner unknown");
	if (number_at(trigger, "pid") >= 0)
		buffer_printf(&s->line, " (pid %.0f)", number_at(trigger, "pid"));
	add_text(s, "thread ", text_at(trigger, "thread"));
	add_text(s, "ring ", text_at(trigger, "timeline"));
	add_text(s, "GPU ", text_at(trigger, "device"));
	if (json_is_integer(json_object_get(trigger, "seqno")))
		buffer_printf(
			&s->line, ", fence %llu:%llu",
			(unsigned long long)json_integer_value(json_object_get(trigger, "context")),
			(unsigned long long)json_integer_value(json_object_get(trigger, "seqno")));
	end_line(s, "Stuck job");

	add_number(s, number_at(trigger, "ts_ns") - number_at(trigger, "since_ns"), STYLE_TIME,
		   " on the ring at the trigger");
	add_text(s, "", number_at(trigger, "reruns") > 0 ? "run again after a reset" : NULL);
	add_number(s, number_at(trigger, "done_ns") - number_at(trigger, "ts_ns"), STYLE_TIME,
		   " more until it ended");
	add_text(s, "", number_at(trigger, "finished") > 0 ? NULL : "no end in this log");
	end_line(s, "");
}

static void describe_triggers(struct summary *s, const json_t *report)
{
	const json_t *triggers = json_object_get(report, "triggers");
	double first_ns = number_at(json_object_get(report, "run"), "first_ns");
	size_t count = json_array_size(triggers);

	for (size_t i = 0; i < MIN(count, MAX_TRIGGERS); i++) {
		const json_t *trigger = json_array_get(triggers, i);
		bool has_job = json_is_integer(json_object_get(trigger, "job_id"));

		add_text(s, "", text_at(trigger, "kind"));
		add_number(s, number_at(trigger, "ts_ns") - first_ns, STYLE_TIME, " into the log");
		add_text(s, "", has_job ? NULL : text_at(trigger, "detail"));
		end_line(s, "Trigger");
		if (has_job)
			describe_stuck_job(s, trigger);
	}
	if (count > MAX_TRIGGERS)
		buffer_printf(&s->line, "(%zu more with --json)", count - MAX_TRIGGERS);
	end_line(s, "Trigger");
}

/* The job that was stuck longest, by its narrowest scope, unless a trigger has named one. */
static void describe_unended_job(struct summary *s, const json_t *report)
{
	double stuck_ns = number_at(json_object_get(report, "totals"), "gpu.stuck");
	const char *scope = "";
	json_t *row;
	size_t i;

	if (!(stuck_ns > 0))
		return;
	json_array_foreach(json_object_get(report, "triggers"), i, row)
		if (number_at(row, "finished") == 0)
			return;
	json_array_foreach(json_object_get(report, "metrics"), i, row)
		if (bytes_is(bytes_of(text_at(row, "name")), "gpu.stuck") &&
		    number_at(row, "value") == stuck_ns &&
		    bytes_of(text_at(row, "scope")).size > strlen(scope))
			scope = text_at(row, "scope");
	add_text(s, "", *scope ? scope : NULL);
	add_number(s, stuck_ns, STYLE_TIME,
		   " on the ring when the run ended; no figure below counts that time");
	end_line(s, "Stuck job");
}

static void describe_frames(struct summary *s, const json_t *report)
{
	const json_t *rule = json_array_get(json_object_get(report, "frame_rules"), 0);
	bool by_refresh = bytes_is(bytes_of(text_at(rule, "budget_from")), "refresh");

	if (!rule)
		return;
	add_text(s, "between markers that match \"", text_at(rule, "marker"));
	if (text_at(rule, "marker"))
		buffer_printf(&s->line, "\"");
	else
		buffer_printf(&s->line, "between the vblanks of crtc %.0f that show new work",
			      number_at(rule, "crtc"));
	add_number(s, number_at(rule, "budget_ns"), STYLE_TIME,
		   by_refresh ? " budget (refresh period + 10%)" : " budget");
	add_text(s, "", text_at(rule, "budget_from") ? NULL : "no vblanks, so give --frame-budget");
	add_text(s, "", json_array_size(json_object_get(report, "frames")) ? NULL : "none found");
	end_line(s, "Frames");
	if (text_at(rule, "marker") &&
	    !(number_at(json_object_get(report, "event_counts"), "print") > 0))
		buffer_printf(
			&s->line,
			"the run has no markers; 'fenceline-record --check' says what they need");
	end_line(s, "");
}

static bool has_trace_note(const json_t *notes)
{
	for (size_t i = 0; i < json_array_size(notes); i++)
		if (bytes_is(bytes_of(text_at(json_array_get(notes, i), "source")), "trace"))
			return true;
	return false;
}

static void describe_missing(struct summary *s, const json_t *report)
{
	const json_t *run = json_object_get(report, "run"),
		     *totals = json_object_get(report, "totals");
	const json_t *notes = json_object_get(report, "notes");
	const char *title = "Missing";
	json_t *row;
	size_t i;

	json_array_foreach(json_object_get(report, "gaps"), i, row) {
		if (bytes_is(bytes_of(text_at(row, "source")), "start")) {
			add_number(
				s, number_at(run, "window_from_ns") - number_at(run, "first_ns"),
				STYLE_TIME,
				" at the start, before every CPU has events; load is for the rest");
		} else {
			add_count(s, number_at(row, "gaps"), " gap", " gaps");
			add_number(s, number_at(row, "lost"), STYLE_COUNT,
				   number_at(row, "uncounted") > 0 ? " or more lost" : " lost");
			buffer_printf(&s->line, ": %s",
				      text_at(row, "reason") ? text_at(row, "reason") : "");
		}
		if (s->line.size) {
			end_line(s, title);
			title = "";
		}
	}
	add_count(s, number_at(totals, "gpu.incomplete"), " job lacks a run or an end",
		  " jobs lack a run or an end");
	add_count(s, number_at(totals, "gpu.suspect"), " complete job is suspect, and left out",
		  " complete jobs are suspect, and left out");
	add_count(s, number_at(totals, "frame.suspect"),
		  " frame may lack events, and was not judged",
		  " frames may lack events, and were not judged");
	if (!(number_at(run, "events") > 0) && has_trace_note(notes))
		add_text(s, "", "GPU jobs and all other trace events; see the note");
	add_text(s, "", *title && !s->line.size ? "nothing" : NULL);
	end_line(s, title);

	json_array_foreach(notes, i, row) {
		if (i == MAX_NOTES)
			buffer_printf(&s->line, "(%zu more with --json)",
				      json_array_size(notes) - i);
		else if (i < MAX_NOTES && text_at(row, "text"))
			buffer_printf(&s->line, "%s", text_at(row, "text"));
		end_line(s, i ? "" : "Note");
	}
}

int report_print(const json_t *report, FILE *out, struct error *err)
{
	AUTO(summary_deinit) struct summary summary = { .grid.columns = 2, .err = err };

	describe_run(&summary, report);
	describe_events(&summary, report);
	describe_triggers(&summary, report);
	describe_unended_job(&summary, report);
	describe_frames(&summary, report);
	describe_missing(&summary, report);
	if (summary.failed || grid_print(&summary.grid, "", out, err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(listings); i++)
		if (print_listing(report, &listings[i], out, err) < 0)
			return -1;
	return 0;
}
