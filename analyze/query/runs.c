/* The selection is made once, as a list of ids, so that a change of labels cannot alter it. */
#include "analyze/query/runs.h"

#include "analyze/db/database.h"
#include "analyze/db/signals.h"
#include "analyze/runs/stored.h"
#include "format/base/text.h"
#include "format/base/units.h"

/* Takes the JSON array that choose() makes. */
#define IS_CHOSEN "run_id IN (SELECT value FROM json_each(%Q))"

struct runs {
	const struct runs_request *request;
	sqlite3 *db;
	struct buffer chosen; /* a JSON array of run ids, oldest first */
	size_t chosen_count;
};

void runs_request_deinit(struct runs_request *request)
{
	run_selection_deinit(&request->selection);
	string_list_deinit(&request->set_labels);
	string_list_deinit(&request->unset_labels);
}

static void runs_deinit(struct runs *r)
{
	sql_close(r->db);
	signals_resume();
	buffer_deinit(&r->chosen);
}

static int choose(struct runs *r, struct error *err)
{
	AUTO_STATEMENT sqlite3_stmt *ids =
		run_selection_prepare(r->db, &r->request->selection, err);
	int64_t matches = 0;
	int status = ids ? 1 : -1;

	while (status > 0 && (status = sql_step(ids, err)) > 0)
		matches++;
	if (status < 0)
		return -1;
	sqlite3_reset(ids);
	buffer_printf(&r->chosen, "[");
	for (int64_t i = 0; i < matches - r->request->except_last; i++, r->chosen_count++) {
		if (sql_step(ids, err) < 0)
			return -1;
		buffer_printf(&r->chosen, "%s%s", i ? "," : "", sql_text(ids, 0));
	}
	buffer_printf(&r->chosen, "]");
	return buffer_check(&r->chosen, err);
}

/* SQL can give each run's labels only as the text of an object. */
static int print_json(sqlite3_stmt *rows, struct error *err)
{
	json_auto_t *runs = result_json(rows, err);

	if (!runs)
		return -1;
	for (size_t i = 0; i < json_array_size(runs); i++) {
		json_t *run = json_array_get(runs, i);
		const char *labels = json_string_value(json_object_get(run, "labels"));

		if (json_object_set_new(run, "labels", json_loads(labels, 0, NULL)) < 0)
			return error_no_memory(err);
	}
	json_dumpf(runs, stdout, JSON_STYLE | JSON_INDENT(2));
	putchar('\n');
	return 0;
}

static int list(struct runs *r, enum result_format format, struct error *err)
{
	AUTO_STATEMENT sqlite3_stmt *rows = sql_prepare(
		r->db, err,
		"SELECT run_id, %s name, started_at, host,"
		" (SELECT %s FROM run_labels l WHERE l.run_id = r.run_id) AS labels,"
		" (SELECT CAST(m.value AS INTEGER) FROM metrics m WHERE m.run_id = r.run_id"
		"  AND m.name = 'gpu.jobs' AND m.scope = '' AND m.scope_kind = 'run') AS jobs,"
		" complete, level "
		"FROM json_each(%Q) chosen JOIN runs r ON run_id = chosen.value ORDER BY chosen.key",
		format == RESULT_TABLE ? "" : "uuid,",
		format == RESULT_JSON ? "json_group_object(l.key, l.value)"
				      : "group_concat(l.key || '=' || l.value, ' ')",
		buffer_string(&r->chosen));

	if (!rows)
		return -1;
	return format == RESULT_JSON ? print_json(rows, err)
				     : result_print(rows, format, stdout, err);
}

static int delete_rows(struct runs *r, table_set kept, struct error *err)
{
	AUTO_BUFFER struct buffer ids = { 0 };

	buffer_printf(&ids, "SELECT value FROM json_each('%s')", buffer_string(&r->chosen));
	return buffer_check(&ids, err) < 0
		       ? -1
		       : stored_runs_delete(r->db, buffer_string(&ids), kept, err);
}

static int reduce(struct runs *r, struct error *err)
{
	table_set kept = tables_up_to(LEVEL_SUMMARY);

	if (delete_rows(r, kept, err) < 0)
		return -1;
	return sql_run(r->db, err, "UPDATE runs SET level = %Q WHERE " IS_CHOSEN,
		       tables_level_name(kept), buffer_string(&r->chosen));
}

static int relabel(struct runs *r, struct error *err)
{
	const char *chosen = buffer_string(&r->chosen);

	for (size_t i = 0; i < r->request->unset_labels.count; i++)
		if (sql_run(r->db, err, "DELETE FROM run_labels WHERE key = %Q AND " IS_CHOSEN,
			    r->request->unset_labels.items[i], chosen) < 0)
			return -1;
	for (size_t i = 0; i < r->request->set_labels.count; i++) {
		const char *label = r->request->set_labels.items[i], *equals = strchr(label, '=');

		if (sql_run(r->db, err,
			    "REPLACE INTO run_labels (run_id, key, value) SELECT value, %.*Q, %Q FROM json_each(%Q)",
			    (int)(equals - label), label, equals + 1, chosen) < 0)
			return -1;
	}
	return r->request->new_name
		       ? sql_run(r->db, err, "UPDATE runs SET name = %Q WHERE " IS_CHOSEN,
				 r->request->new_name, chosen)
		       : 0;
}

static int change(struct runs *r, struct error *err)
{
	if (!r->chosen_count) {
		text_message("no run is selected, so nothing changed");
		return 0;
	}
	if ((r->request->remove ? delete_rows(r, 0, err) : relabel(r, err)) < 0 ||
	    (r->request->metrics_only && reduce(r, err) < 0) || sql_run(r->db, err, "COMMIT") < 0)
		return -1;
	text_message("%s %s run%s", r->request->remove ? "removed" : "changed",
		     units_count(r->chosen_count).text, r->chosen_count == 1 ? "" : "s");
	return 0;
}

int runs_execute(const struct runs_request *request, const char *path, struct error *err)
{
	AUTO(runs_deinit) struct runs r = { .request = request };
	bool changes = request->remove || runs_request_edits(request);

	r.db = database_open(path, changes ? DATABASE_CHANGE : DATABASE_READ, NULL, err);
	if (!r.db)
		return -1;
	if (changes)
		signals_defer(r.db);
	if ((!changes && sql_run(r.db, err, "BEGIN") < 0) || choose(&r, err) < 0 ||
	    (changes ? change(&r, err) : list(&r, request->format, err)) < 0)
		return error_context(err, "%s", path);
	return 0;
}
