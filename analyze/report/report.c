/* Gathers the sections and the findings into one JSON object, from which every form is printed. */
#include "analyze/report/report.h"

#include "analyze/base/embedded.h"
#include "analyze/print/result.h"
#include "analyze/report/findings/findings.h"
#include "analyze/rows/notes.h"

#define REPORT_VERSION 1
/* As an object, a row takes about 1 KB, and each process name adds 50 rows of metrics. */
#define LONG_ROWS_HELD 1000

enum shape {
	SHAPE_ROWS,  /* an array of objects */
	SHAPE_LONG,  /* the same, but only report_print_json() goes past its first rows */
	SHAPE_ROW,   /* one object */
	SHAPE_VALUE, /* the column `value` of one row */
	SHAPE_PAIRS, /* one object, from the columns `key` and `value` of each row */
};

struct section {
	const char *key;
	enum shape shape;
	const char *sql; /* ?1 is the run; NULL stands for schemas/report/KEY.sql */
};

static const struct section sections[] = {
	{ "run", SHAPE_ROW, "SELECT * FROM runs WHERE run_id = ?1" },
	{ "triggers", SHAPE_LONG, NULL },
	{ "trigger_count", SHAPE_VALUE,
	  "SELECT count(*) AS value FROM triggers WHERE run_id = ?1" },
	{ "labels", SHAPE_PAIRS, "SELECT key, value FROM run_labels WHERE run_id = ?1" },
	{ "info", SHAPE_PAIRS, "SELECT key, value FROM run_info WHERE run_id = ?1" },
	{ "notes", SHAPE_ROWS,
	  "SELECT source, text FROM notes WHERE run_id = ?1 GROUP BY source, text"
	  " ORDER BY source IS NOT '" NOTE_GPU_EVENTS "', min(rowid)" },
	{ "gaps", SHAPE_ROWS, NULL },
	{ "event_counts", SHAPE_PAIRS,
	  "SELECT name AS key, count AS value FROM event_counts WHERE run_id = ?1 ORDER BY 2 DESC, 1" },
	{ "frame_rules", SHAPE_ROWS,
	  "SELECT boundary, marker, crtc, refresh_ns, budget_ns, budget_from, event, process, processes"
	  " FROM frame_rules WHERE run_id = ?1"
	  " ORDER BY instr('marker event present flip vblank', boundary)" },
	{ "frames", SHAPE_ROWS, NULL },
	{ "late_frames", SHAPE_ROWS, NULL },
	{ "frame_bounds", SHAPE_ROWS, NULL },
	{ "rings", SHAPE_ROWS, NULL },
	{ "processes", SHAPE_ROWS, NULL },
	{ "untimed_jobs", SHAPE_ROWS, NULL },
	{ "submissions", SHAPE_ROWS, NULL },
	{ "contention", SHAPE_ROWS, NULL },
	{ "dependencies", SHAPE_ROWS, NULL },
	{ "stuck_jobs", SHAPE_ROWS, NULL },
	{ "threads", SHAPE_ROWS, NULL },
	{ "profiles", SHAPE_ROWS, NULL },
	{ "functions", SHAPE_ROWS, NULL },
	{ "late_functions", SHAPE_ROWS, NULL },
	{ "spans", SHAPE_ROWS, NULL },
	{ "counters", SHAPE_ROWS,
	  "SELECT name, value, unit, counted FROM counter_totals WHERE run_id = ?1 ORDER BY name" },
	{ "totals", SHAPE_PAIRS,
	  "SELECT name AS key, value FROM metrics WHERE run_id = ?1 AND scope_kind = 'run'" },
	{ "metrics", SHAPE_LONG,
	  "SELECT name, scope, scope_kind, value, unit, left_out, low, high FROM metrics WHERE run_id = ?1" },
};

static json_t *reshape(json_t *rows, enum shape shape)
{
	if (shape == SHAPE_VALUE)
		return json_incref(json_object_get(json_array_get(rows, 0), "value"));
	if (shape != SHAPE_PAIRS)
		return json_incref(shape == SHAPE_ROW ? json_array_get(rows, 0) : rows);

	json_auto_t *pairs = json_object();
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		const char *key = json_string_value(json_object_get(row, "key"));

		if (key && json_object_set(pairs, key, json_object_get(row, "value")) < 0)
			return NULL;
	}
	return take_pointer(&pairs);
}

/* A negative @limit is none. */
static sqlite3_stmt *prepare_section(const struct section *section, sqlite3 *db, int64_t run_id,
				     int limit, struct error *err)
{
	char path[64];

	snprintf(path, sizeof(path), "schemas/report/%s.sql", section->key);

	sqlite3_stmt *statement =
		sql_prepare(db, err, section->shape == SHAPE_LONG ? "%s\nLIMIT %d" : "%s",
			    section->sql ? section->sql : embedded_text(path), limit);
	if (statement)
		sqlite3_bind_int64(statement, 1, run_id);
	return statement;
}

static int add_section(json_t *report, const struct section *section, sqlite3 *db, int64_t run_id,
		       struct error *err)
{
	AUTO_STATEMENT sqlite3_stmt *statement =
		prepare_section(section, db, run_id, LONG_ROWS_HELD, err);
	json_auto_t *rows = statement ? result_json(statement, err) : NULL;

	if (!rows)
		return -1;
	if (section->shape == SHAPE_ROW && !json_array_size(rows))
		return error_set(err, "there is no run %lld; 'fenceline runs DB' lists them",
				 (long long)run_id);
	return json_object_set_new(report, section->key, reshape(rows, section->shape)) < 0
		       ? error_no_memory(err)
		       : 0;
}

json_t *report_build(sqlite3 *db, int64_t run_id, struct error *err)
{
	json_auto_t *report = json_pack("{si}", "version", REPORT_VERSION);

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (add_section(report, &sections[i], db, run_id, err) < 0)
			return NULL;

	json_t *findings = findings_build(report, err);
	if (!findings)
		return NULL;
	if (json_object_set_new(report, "findings", findings) < 0) {
		error_no_memory(err);
		return NULL;
	}
	return take_pointer(&report);
}

/* Prints @value as if it began a line at @indent. JSON has line feeds only between values. */
static int print_indented(const json_t *value, const char *indent, FILE *out, struct error *err)
{
	AUTO_FREE char *text = json_dumps(value, JSON_STYLE | JSON_INDENT(2) | JSON_ENCODE_ANY);

	if (!text)
		return error_no_memory(err);
	for (struct bytes rest = bytes_of(text); rest.size;) {
		struct bytes line = bytes_split(&rest, '\n');

		fwrite(line.data, 1, line.size, out);
		if (rest.size)
			fprintf(out, "\n%s", indent);
	}
	return 0;
}

static int print_long(const struct section *section, sqlite3 *db, int64_t run_id, FILE *out,
		      struct error *err)
{
	AUTO_STATEMENT sqlite3_stmt *statement = prepare_section(section, db, run_id, -1, err);
	int status = statement ? 1 : -1;
	bool empty = true;

	fputc('[', out);
	for (; status > 0 && (status = sql_step(statement, err)) > 0; empty = false) {
		json_auto_t *row = result_row_json(statement, err);

		fputs(empty ? "\n    " : ",\n    ", out);
		if (!row || print_indented(row, "    ", out, err) < 0)
			return -1;
	}
	fputs(empty ? "]" : "\n  ]", out);
	return status;
}

static const struct section *find_long(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (sections[i].shape == SHAPE_LONG && strcmp(sections[i].key, key) == 0)
			return &sections[i];
	return NULL;
}

int report_print_json(json_t *report, sqlite3 *db, int64_t run_id, FILE *out, struct error *err)
{
	const char *key, *before = "{";
	json_t *value;

	json_object_foreach(report, key, value) {
		const struct section *section = find_long(key);

		fprintf(out, "%s\n  \"%s\": ", before, key);
		if ((section ? print_long(section, db, run_id, out, err)
			     : print_indented(value, "  ", out, err)) < 0)
			return -1;
		before = ",";
	}
	fputs("\n}\n", out);
	return 0;
}
