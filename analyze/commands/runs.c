/* fenceline runs: lists the runs of a database, or changes some of them in one transaction. */
#include "analyze/db/database.h"
#include "analyze/print/result.h"
#include "analyze/runs/selection.h"
#include "format/base/buffer.h"
#include "format/base/text.h"
#include "format/base/units.h"

/* Takes the JSON array that choose() makes. */
#define IS_CHOSEN "run_id IN (SELECT value FROM json_each(%Q))"

struct runs {
	struct run_selection selection;
	int64_t except_last;
	bool all;

	string_list set_labels;
	string_list unset_labels;
	const char *new_name;
	bool metrics_only;
	bool remove;

	sqlite3 *db;
	struct buffer chosen; /* a JSON array of run ids, oldest first */
	size_t chosen_count;
};

static void runs_deinit(struct runs *r)
{
	run_selection_deinit(&r->selection);
	string_list_deinit(&r->set_labels);
	string_list_deinit(&r->unset_labels);
	sqlite3_close_v2(r->db);
	buffer_deinit(&r->chosen);
}

static int choose(struct runs *r, struct error *err)
{
	AUTO_STATEMENT sqlite3_stmt *ids = run_selection_prepare(r->db, &r->selection, err);
	int64_t matches = 0;
	int status = ids ? 1 : -1;

	while (status > 0 && (status = sql_step(ids, err)) > 0)
		matches++;
	if (status < 0)
		return -1;
	sqlite3_reset(ids);
	buffer_printf(&r->chosen, "[");
	for (int64_t i = 0; i < matches - r->except_last; i++, r->chosen_count++) {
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
	for (enum table_id id = 0; id < TABLE_COUNT; id++)
		if (!(kept & TABLE_BIT(id)) &&
		    sql_run(r->db, err, "DELETE FROM %s WHERE " IS_CHOSEN, tables[id].name,
			    buffer_string(&r->chosen)) < 0)
			return -1;
	return 0;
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

	for (size_t i = 0; i < r->unset_labels.count; i++)
		if (sql_run(r->db, err, "DELETE FROM run_labels WHERE key = %Q AND " IS_CHOSEN,
			    r->unset_labels.items[i], chosen) < 0)
			return -1;
	for (size_t i = 0; i < r->set_labels.count; i++) {
		const char *label = r->set_labels.items[i], *equals = strchr(label, '=');

		if (sql_run(r->db, err,
			    "REPLACE INTO run_labels (run_id, key, value) SELECT value, %.*Q, %Q FROM json_each(%Q)",
			    (int)(equals - label), label, equals + 1, chosen) < 0)
			return -1;
	}
	return r->new_name ? sql_run(r->db, err, "UPDATE runs SET name = %Q WHERE " IS_CHOSEN,
				     r->new_name, chosen)
			   : 0;
}

static int change(struct runs *r, struct error *err)
{
	if (!r->chosen_count) {
		text_message("no run is selected, so nothing changed");
		return 0;
	}
	if ((r->remove ? delete_rows(r, 0, err) : relabel(r, err)) < 0 ||
	    (r->metrics_only && reduce(r, err) < 0) || sql_run(r->db, err, "COMMIT") < 0)
		return -1;
	text_message("%s %s run%s", r->remove ? "removed" : "changed",
		     units_count(r->chosen_count).text, r->chosen_count == 1 ? "" : "s");
	return 0;
}

static bool edits(const struct runs *r)
{
	return r->set_labels.count || r->unset_labels.count || r->new_name || r->metrics_only;
}

static int check_utf8(const char *text, struct error *err)
{
	for (struct bytes rest = bytes_of(text); rest.size;) {
		size_t length = text_utf8_length(rest);

		if (!length)
			return error_set(err, "'%s' is not UTF-8; convert it, as with iconv", text);
		rest = (struct bytes){ rest.data + length, rest.size - length };
	}
	return 0;
}

static int check_request(const struct runs *r, struct error *err)
{
	bool selects = r->selection.ids.count || r->selection.labels.count || r->selection.last ||
		       r->except_last;

	if (r->all && selects)
		return command_misuse(&runs_command, err, "--all goes with no other selection");
	if (r->remove && edits(r))
		return command_misuse(&runs_command, err, "--remove goes with no other change");
	if ((r->remove || edits(r)) && !selects && !r->all)
		return command_misuse(
			&runs_command, err,
			"say which runs to change, by id or with --label, --last, --except-last or --all");
	for (size_t i = 0; i < r->unset_labels.count; i++)
		if (strchr(r->unset_labels.items[i], '='))
			return command_misuse(&runs_command, err,
					      "--unset-label takes a key alone, not '%s'",
					      r->unset_labels.items[i]);
	for (size_t i = 0; i < r->set_labels.count; i++)
		if (check_utf8(r->set_labels.items[i], err) < 0)
			return -1;
	if (check_utf8(r->new_name, err) < 0 || command_check_labels(&r->selection.labels, err) < 0)
		return -1;
	return command_check_labels(&r->set_labels, err);
}

static int execute(struct runs *r, const char *path, enum result_format format, struct error *err)
{
	bool changes = r->remove || edits(r);

	r->db = database_open(path, changes ? DATABASE_CHANGE : DATABASE_READ, NULL, err);
	if (!r->db)
		return -1;
	if ((!changes && sql_run(r->db, err, "BEGIN") < 0) || choose(r, err) < 0 ||
	    (changes ? change(r, err) : list(r, format, err)) < 0)
		return error_context(err, "%s", path);
	return ENDING_GOOD;
}

static int run_runs(int argc, char **argv, struct error *err)
{
	AUTO(runs_deinit) struct runs r = { 0 };
	AUTO_LIST string_list operands = { 0 };
	const char *last = NULL, *except_last = NULL, *format_name = NULL;
	enum result_format format = RESULT_TABLE;
	const struct command_option options[] = {
		{ "label", 'l', "KEY=VALUE", "Select runs with this label; all given must match",
		  .values = &r.selection.labels },
		{ "last", 0, "N", "Select the N most recent of those", .value = &last },
		{ "except-last", 0, "N", "Select all but the N most recent",
		  .value = &except_last },
		{ "all", 0, NULL, "Select every run for a change", .flag = &r.all },
		{ "format", 'f', "FORMAT", "List as table (the default), csv or json",
		  .value = &format_name },
		{ "set-label", 0, "KEY=VALUE", "Add a label, or replace its value",
		  .values = &r.set_labels },
		{ "unset-label", 0, "KEY", "Take a label off", .values = &r.unset_labels },
		{ "rename", 0, "NAME", "Give the runs this name", .value = &r.new_name },
		{ "metrics-only", 0, NULL, "Delete their jobs, samples and events; keep the rest",
		  .flag = &r.metrics_only },
		{ "remove", 0, NULL, "Delete the runs", .flag = &r.remove },
		{ 0 },
	};
	int status = command_parse(&runs_command, options, argc, argv, &operands, err);

	if (status <= 0)
		return status;
	if (!operands.count || !*operands.items[0])
		return command_misuse(&runs_command, err, "runs needs a database");
	for (size_t i = 1; i < operands.count; i++)
		if (string_list_append(&r.selection.ids, operands.items[i], err) < 0)
			return -1;
	if (command_parse_count(&runs_command, "--last", last, &r.selection.last, err) < 0 ||
	    command_parse_count(&runs_command, "--except-last", except_last, &r.except_last, err) <
		    0 ||
	    (format_name && result_parse_format(format_name, &format, err) < 0) ||
	    check_request(&r, err) < 0)
		return -1;
	return execute(&r, operands.items[0], format, err);
}

const struct command runs_command = {
	.name = "runs",
	.operands = "DB [ID...] [OPTIONS]",
	.summary = "List, relabel or remove the runs of a database",
	.examples = "  fenceline runs runs.db --label branch=main --last 20\n"
		    "  fenceline runs runs.db 17 --set-label baseline=yes\n"
		    "  fenceline runs runs.db --except-last 50 --metrics-only\n"
		    "  fenceline runs runs.db --label branch=experiment --remove\n",
	.run = run_runs,
};
