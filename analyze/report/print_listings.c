/* The tables of the terminal report: the top rows of each section, in aligned columns. */
#include "analyze/report/print_listings.h"

#include <math.h>

#include "analyze/print/grid.h"
#include "analyze/report/values.h"
#include "format/base/units.h"

enum style {
	STYLE_TEXT,
	STYLE_FUNCTION, /* with the row's `module` */
	STYLE_ID,	/* this and the rest are numbers */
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

/* The figures that may be in doubt, and the keys that say so. */
static const struct doubt {
	const char *key;
	const char *low, *high;
	const char *flag; /* it is in doubt although it has no bounds */
} doubts[] = {
	{ "frames", "frames_low", "frames_high", "left_out" },
	{ "late", "late_low", "late_high", "left_out" },
	{ "p50_ns", "p50_low_ns", "p50_high_ns", "left_out" },
	{ "p99_ns", "p99_low_ns", "p99_high_ns", "left_out" },
	{ "max_ns", "max_low_ns", "max_high_ns", "left_out" },
	{ "fps", "fps_low", "fps_high", "left_out" },
	{ "fps_low1", "fps_low1_low", "fps_low1_high", "left_out" },
	{ "latency_p50_ns", "latency_p50_low_ns", "latency_p50_high_ns", "latency_left_out" },
	{ "latency_p95_ns", "latency_p95_low_ns", "latency_p95_high_ns", "latency_left_out" },
	{ "latency_p99_ns", "latency_p99_low_ns", "latency_p99_high_ns", "latency_left_out" },
	{ "latency_max_ns", "latency_max_low_ns", "latency_max_high_ns", "latency_left_out" },
	{ "exec_ns", "exec_low_ns", "exec_high_ns", NULL },
	{ "busy", "busy_low", "busy_high", NULL },
	{ "share", "share_low", "share_high", "exec_left_out" },
	{ "total_ns", "total_low_ns", "total_high_ns", NULL },
	{ "cpu_ns", "cpu_low_ns", "cpu_high_ns", NULL },
	{ "own_ns", "own_low_ns", "own_high_ns", NULL },
	{ "own_p95_ns", "own_p95_low_ns", "own_p95_high_ns", NULL },
	{ "held_up_ns", NULL, NULL, "held_up_in_doubt" },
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
	    { "held up", "held_up_ns", STYLE_TIME },
	    { "mostly by", "held_up_by", STYLE_TEXT } } },
	{ "untimed_jobs",
	  10,
	  { { "Untimed jobs of", "name", STYLE_TEXT },
	    { "kind", "kind", STYLE_TEXT },
	    { "jobs", "seen", STYLE_COUNT },
	    { "a second", "per_second", STYLE_RATE },
	    { "ended", "ended", STYLE_COUNT },
	    { "latency p50", "latency_p50_ns", STYLE_TIME },
	    { "p99", "latency_p99_ns", STYLE_TIME },
	    { "max", "latency_max_ns", STYLE_TIME } } },
	{ "submissions",
	  5,
	  { { "Timed on the GPU", "process", STYLE_TEXT },
	    { "submissions", "submissions", STYLE_COUNT },
	    { "elapsed", "elapsed_ns", STYLE_TIME },
	    { "own work", "own_ns", STYLE_TIME },
	    { "own p95", "own_p95_ns", STYLE_TIME },
	    { "shared", "shared", STYLE_COUNT },
	    { "mostly with", "shared_with", STYLE_TEXT } } },
	{ "threads",
	  5,
	  { { "Thread", "thread", STYLE_TEXT },
	    { "tid", "tid", STYLE_ID },
	    { "process", "process", STYLE_TEXT },
	    { "CPU time", "cpu_ns", STYLE_TIME },
	    { "of a CPU", "load", STYLE_PERCENT },
	    { "waited for one", "wait_ns", STYLE_TIME } } },
	{ "functions",
	  8,
	  { { "Function", "function", STYLE_FUNCTION },
	    { "process", "process", STYLE_TEXT },
	    { "event", "event", STYLE_TEXT },
	    { "self", "self_share", STYLE_PERCENT },
	    { "with system", "own_share", STYLE_PERCENT },
	    { "with callees", "total_share", STYLE_PERCENT } } },
	{ "late_functions",
	  4,
	  { { "Grew in late frames", "function", STYLE_FUNCTION },
	    { "process", "process", STYLE_TEXT },
	    { "in a late frame", "late_ns", STYLE_TIME },
	    { "in one on time", "on_time_ns", STYLE_TIME },
	    { "samples", "late_samples", STYLE_COUNT } } },
	{ "spans",
	  4,
	  { { "Span", "name", STYLE_TEXT },
	    { "count", "count", STYLE_COUNT },
	    { "total", "total_ns", STYLE_TIME },
	    { "p50", "p50_ns", STYLE_TIME },
	    { "max", "max_ns", STYLE_TIME },
	    { "CPU time", "cpu_ns", STYLE_TIME } } },
	{ "counters",
	  8,
	  { { "Counter", "name", STYLE_TEXT },
	    { "total", "value", STYLE_AMOUNT },
	    { "counted", "counted", STYLE_PERCENT } } },
};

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

/* Bounds that read the same are shown once. */
static void append_range(struct buffer *out, double low, double high, enum style style)
{
	AUTO_BUFFER struct buffer from = { 0 };
	AUTO_BUFFER struct buffer to = { 0 };

	append_number(&from, low, style);
	append_number(&to, high, style);
	out->failed |= from.failed || to.failed;
	buffer_printf(out, "%s%s", isnan(high) ? "at least " : "", buffer_string(&from));
	if (!isnan(high) && !bytes_equal(buffer_bytes(&from), buffer_bytes(&to)))
		buffer_printf(out, " to %s", buffer_string(&to));
}

static void append_figure(struct buffer *out, const json_t *row, const struct field *field)
{
	double number = report_number(row, field->key);

	for (const struct doubt *d = doubts; d < doubts + ARRAY_SIZE(doubts); d++) {
		if (strcmp(d->key, field->key) != 0)
			continue;
		if (d->low && !isnan(report_number(row, d->low))) {
			append_range(out, report_number(row, d->low), report_number(row, d->high),
				     field->style);
			return;
		}
		if (!d->flag || report_integer(row, d->flag) <= 0)
			break;
		if (!isnan(number))
			append_number(out, number, field->style);
		buffer_printf(out, isnan(number) ? "in doubt" : " (in doubt)");
		return;
	}
	append_number(out, number, field->style);
}

static void append_field(struct buffer *out, const json_t *row, const struct field *field)
{
	const char *text = report_text(row, field->style == STYLE_AMOUNT ? "unit" : field->key);
	double number = report_number(row, field->key);

	if (field->style == STYLE_TEXT) {
		buffer_printf(out, "%s", text ? text : "-");
	} else if (field->style == STYLE_FUNCTION) {
		report_append_function(out, row);
	} else if (field->style != STYLE_AMOUNT) {
		append_figure(out, row, field);
	} else if (!text || strcmp(text, "ns") == 0) {
		append_number(out, number, text ? STYLE_TIME : STYLE_COUNT);
	} else {
		append_number(out, number, STYLE_AMOUNT);
		buffer_printf(out, " %s", text);
	}
}

static bool has_figure(const json_t *rows, const struct field *field)
{
	AUTO_BUFFER struct buffer cell = { 0 };

	for (size_t i = 0; i < json_array_size(rows); i++) {
		cell.size = 0;
		append_field(&cell, json_array_get(rows, i), field);
		if (!bytes_is(buffer_bytes(&cell), "-"))
			return true;
	}
	return false;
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
	for (const struct field *field = listing->fields; field->key; field++, grid.columns++) {
		/* Where no job ended, the columns of latency would hold nothing. */
		if (strcmp(listing->key, "untimed_jobs") == 0 && field->style == STYLE_TIME &&
		    !has_figure(rows, field))
			break;
		if (grid_add(&grid, bytes_of(field->heading), field->style >= STYLE_ID, err) < 0)
			return -1;
	}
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

/* Without execution times, untimed_jobs says all that these two can. */
static bool is_replaced(const json_t *report, const struct listing *listing)
{
	return json_array_size(json_object_get(report, "untimed_jobs")) &&
	       (strcmp(listing->key, "rings") == 0 || strcmp(listing->key, "processes") == 0);
}

int report_print_listings(const json_t *report, FILE *out, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(listings); i++)
		if (!is_replaced(report, &listings[i]) &&
		    print_listing(report, &listings[i], out, err) < 0)
			return -1;
	return 0;
}
