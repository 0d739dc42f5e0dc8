/*
 * The report as a page: the report's own JSON, and the rows that the timeline draws. Each section
 * is a query in schemas/page/, which takes the run, the origin of time, and a stride: how many rows
 * must become one for the page to stay responsive. analyze/web/report/data.js reads the result.
 */
#include "analyze/base/embedded.h"
#include "analyze/print/html.h"
#include "analyze/print/result.h"
#include "analyze/report/findings/lateness.h"
#include "analyze/report/report.h"
#include "analyze/report/values.h"
#include "format/base/text.h"

/* A script's numbers are doubles. */
#define MAX_EXACT_INTEGER (INT64_C(1) << 53)

static const struct section {
	const char *key;
	enum table_id table;
	int64_t max_rows; /* 0 if it is never thinned */
} sections[] = {
	{ "jobs", TABLE_GPU_JOBS, 250000 },
	{ "frames", TABLE_FRAMES, 50000 },
	{ "vblanks", TABLE_VBLANKS, 50000 },
	{ "markers", TABLE_MARKERS, 50000 },
	{ "spans", TABLE_SPANS, 50000 },
	{ "threads", TABLE_THREAD_SAMPLES, 50000 },
	{ "counters", TABLE_COUNTER_SAMPLES, 50000 },
	{ "registers", TABLE_REGISTER_SAMPLES, 50000 },
	{ "sensors", TABLE_SENSOR_SAMPLES, 50000 },
	{ "gaps", TABLE_GAPS, 5000 },
	{ "presents", TABLE_PRESENTS, 50000 },
	{ "flips", TABLE_FLIPS, 50000 },
	{ "submissions", TABLE_GPU_SUBMISSIONS, 100000 },
	{ .key = "steps" },
	{ .key = "samples" },
	{ .key = "stacks" },
	{ .key = "states" },
	{ .key = "cpu_states" },
	{ .key = "state_threads" },
	{ .key = "latencies" },
	{ .key = "moments" },
};

struct page {
	sqlite3 *db;
	int64_t run_id;
	int64_t origin_ns;
	FILE *out;
	/* Rows name each text by its place in one list. */
	json_t *texts;
	json_t *places;
	struct buffer text;
};

static void page_deinit(struct page *p)
{
	json_decref(p->texts);
	json_decref(p->places);
	buffer_deinit(&p->text);
}

static int write_text(struct page *p, struct bytes text, struct error *err)
{
	p->text.size = 0;
	text_append_utf8(&p->text, text);

	const char *valid = buffer_string(&p->text);
	json_t *place = json_object_get(p->places, valid);

	if (!place) {
		place = json_integer((json_int_t)json_array_size(p->texts));
		if (json_object_set_new(p->places, valid, place) < 0 ||
		    json_array_append_new(p->texts, json_string(valid)) < 0)
			return error_no_memory(err);
	}
	fprintf(p->out, "[%lld]", (long long)json_integer_value(place));
	return buffer_check(&p->text, err);
}

static int write_cell(struct page *p, sqlite3_stmt *rows, int column, struct error *err)
{
	int type = sqlite3_column_type(rows, column);

	if (type == SQLITE_INTEGER) {
		long long integer = sqlite3_column_int64(rows, column);

		if (integer <= -MAX_EXACT_INTEGER || integer >= MAX_EXACT_INTEGER)
			return write_text(p, sql_bytes(rows, column), err);
		fprintf(p->out, "%lld", integer);
	} else if (type == SQLITE_TEXT || type == SQLITE_BLOB) {
		return write_text(p, sql_bytes(rows, column), err);
	} else if (type == SQLITE_FLOAT &&
		   __builtin_isfinite(sqlite3_column_double(rows, column))) {
		fprintf(p->out, "%.7g", sqlite3_column_double(rows, column));
	} else {
		fputs("null", p->out);
	}
	return 0;
}

static int write_rows(struct page *p, sqlite3_stmt *rows, struct error *err)
{
	int count = sqlite3_column_count(rows), status;

	fputs("\"columns\":[", p->out);
	for (int i = 0; i < count; i++)
		fprintf(p->out, "%s\"%s\"", i ? "," : "", sqlite3_column_name(rows, i));
	fputs("],\"rows\":[", p->out);
	for (const char *between = ""; (status = sql_step(rows, err)) > 0; between = ",") {
		fprintf(p->out, "%s\n", between);
		for (int i = 0; i < count; i++) {
			fputc(i ? ',' : '[', p->out);
			if (write_cell(p, rows, i, err) < 0)
				return -1;
		}
		fputc(']', p->out);
	}
	fputc(']', p->out);
	return status;
}

static void bind(sqlite3_stmt *statement, const char *name, int64_t value)
{
	int index = sqlite3_bind_parameter_index(statement, name);

	if (index)
		sqlite3_bind_int64(statement, index, value);
}

static int write_section(struct page *p, const struct section *section, struct error *err)
{
	int64_t total = 0, stride = 1;
	char path[64];

	if (section->max_rows) {
		if (sql_integer(sql_prepare(p->db, err,
					    "SELECT count(*) FROM %s WHERE run_id = %lld",
					    tables[section->table].name, p->run_id),
				&total, err) < 0)
			return -1;
		stride = MAX((total + section->max_rows - 1) / section->max_rows, 1);
	}
	snprintf(path, sizeof(path), "schemas/page/%s.sql", section->key);

	AUTO_STATEMENT sqlite3_stmt *rows = sql_prepare(p->db, err, "%s", embedded_text(path));
	if (!rows)
		return -1;
	bind(rows, ":run", p->run_id);
	bind(rows, ":origin", p->origin_ns);
	bind(rows, ":stride", stride);
	html_begin_data(p->out, section->key);
	fprintf(p->out, "{\"total\":%lld,\"stride\":%lld,", (long long)total, (long long)stride);
	if (write_rows(p, rows, err) < 0)
		return -1;
	fputc('}', p->out);
	html_end_data(p->out);
	return 0;
}

/* The SQL function phrase_lateness(), which words a frame as its finding does. */
static void phrase_lateness(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	AUTO_BUFFER struct buffer phrase = { 0 };
	struct lateness lateness = { .cause = (const char *)sqlite3_value_text(arguments[0]),
				     .culprit = (const char *)sqlite3_value_text(arguments[1]),
				     .reason = (const char *)sqlite3_value_text(arguments[2]),
				     .thread = (const char *)sqlite3_value_text(arguments[3]),
				     .function = (const char *)sqlite3_value_text(arguments[4]) };

	(void)count;
	lateness_phrase(&phrase, &lateness);
	sqlite3_result_text(context, buffer_string(&phrase), -1, SQLITE_TRANSIENT);
	if (phrase.failed)
		sqlite3_result_error_nomem(context);
}

static int print_plain(const void *report, FILE *out, struct error *err)
{
	return report_print(report, out, err);
}

int report_print_html(const json_t *report, sqlite3 *db, FILE *out, struct error *err)
{
	const json_t *run = json_object_get(report, "run");
	const char *name = json_string_value(json_object_get(run, "name"));
	AUTO(page_deinit)
	struct page p = {
		.db = db,
		.run_id = json_integer_value(json_object_get(run, "run_id")),
		.origin_ns = report_origin_ns(report),
		.out = out,
		.texts = json_array(),
		.places = json_object(),
	};

	if (sqlite3_create_function(db, "phrase_lateness", 5, SQLITE_UTF8, NULL, phrase_lateness,
				    NULL, NULL) != SQLITE_OK)
		return sql_error(db, err);
	if (html_begin(out, name ? name : "Run", print_plain, report, err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (write_section(&p, &sections[i], err) < 0)
			return -1;
	if (html_data(out, "texts", p.texts, err) < 0 || html_data(out, "report", report, err) < 0)
		return -1;
	html_end(out, "report");
	return 0;
}
