/* Gathers the sections and the findings into one JSON object, from which every form is printed. */
#include "analyze/report/report.h"

#include "analyze/base/embedded.h"
#include "analyze/print/result.h"
#include "analyze/report/findings/findings.h"
#include "analyze/rows/notes.h"
#include "format/gpu/catalogue.h"

#define REPORT_VERSION 1

enum shape {
	SHAPE_ROWS,  /* an array of objects */
	SHAPE_ROW,   /* one object */
	SHAPE_PAIRS, /* one object, from the columns `key` and `value` of each row */
};

struct section {
	const char *key;
	enum shape shape;
	const char *sql; /* ?1 is the run; NULL stands for schemas/report/KEY.sql */
};

static const struct section sections[] = {
	{ "run", SHAPE_ROW, "SELECT * FROM runs WHERE run_id = ?1" },
	{ "triggers", SHAPE_ROWS, NULL },
	{ "labels", SHAPE_PAIRS, "SELECT key, value FROM run_labels WHERE run_id = ?1" },
	{ "info", SHAPE_PAIRS, "SELECT key, value FROM run_info WHERE run_id = ?1" },
	{ "notes", SHAPE_ROWS,
	  "SELECT source, text FROM notes WHERE run_id = ?1 ORDER BY source IS NOT '" NOTE_GPU_EVENTS
	  "', rowid" },
	{ "gaps", SHAPE_ROWS, NULL },
	{ "event_counts", SHAPE_PAIRS,
	  "SELECT name AS key, count AS value FROM event_counts WHERE run_id = ?1 ORDER BY 2 DESC, 1" },
	{ "frame_rules", SHAPE_ROWS,
	  "SELECT boundary, marker, crtc, refresh_ns, budget_ns, budget_from FROM frame_rules WHERE run_id = ?1" },
	{ "frames", SHAPE_ROWS, NULL },
	{ "late_frames", SHAPE_ROWS, NULL },
	{ "rings", SHAPE_ROWS, NULL },
	{ "processes", SHAPE_ROWS, NULL },
	{ "contention", SHAPE_ROWS, NULL },
	{ "stuck_jobs", SHAPE_ROWS, NULL },
	{ "threads", SHAPE_ROWS, NULL },
	{ "counters", SHAPE_ROWS,
	  "SELECT name, value, unit, counted FROM counter_totals WHERE run_id = ?1 ORDER BY name" },
	{ "totals", SHAPE_PAIRS,
	  "SELECT name AS key, value FROM metrics WHERE run_id = ?1 AND scope_kind = 'run'" },
	{ "metrics", SHAPE_ROWS,
	  "SELECT name, scope, scope_kind, value, unit, left_out, low, high FROM metrics WHERE run_id = ?1" },
};

static json_t *reshape(json_t *rows, enum shape shape)
{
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

static int add_section(json_t *report, const struct section *section, sqlite3 *db, int64_t run_id,
		       struct error *err)
{
	char path[64];

	snprintf(path, sizeof(path), "schemas/report/%s.sql", section->key);

	AUTO_STATEMENT sqlite3_stmt *statement =
		sql_prepare(db, err, "%s", section->sql ? section->sql : embedded_text(path));
	if (!statement)
		return -1;
	sqlite3_bind_int64(statement, 1, run_id);

	json_auto_t *rows = result_json(statement, err);
	if (!rows)
		return -1;
	if (section->shape == SHAPE_ROW && !json_array_size(rows))
		return error_set(err, "there is no run %lld; 'fenceline runs DB' lists them",
				 (long long)run_id);
	return json_object_set_new(report, section->key, reshape(rows, section->shape)) < 0
		       ? error_no_memory(err)
		       : 0;
}

/* The SQL function is_off_gpu(timeline, device): whether an NPU or the CPU executes its jobs. */
static void is_off_gpu(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	struct bytes timeline = bytes_of((const char *)sqlite3_value_text(arguments[0]));
	struct bytes device = bytes_of((const char *)sqlite3_value_text(arguments[1]));

	(void)count;
	sqlite3_result_int(context, gpu_catalogue_queue(timeline, device).is_off_gpu);
}

json_t *report_build(sqlite3 *db, int64_t run_id, struct error *err)
{
	if (sqlite3_create_function(db, "is_off_gpu", 2, SQLITE_UTF8, NULL, is_off_gpu, NULL,
				    NULL) != SQLITE_OK) {
		sql_error(db, err);
		return NULL;
	}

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
