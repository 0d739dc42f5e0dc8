/* Turns a choice of runs into SQL. */
#include "analyze/runs/selection.h"

int labels_check(const string_list *labels, struct error *err)
{
	for (size_t i = 0; i < labels->count; i++)
		if (labels->items[i][0] == '=' || !strchr(labels->items[i], '='))
			return error_set(err, "the label '%s' is not KEY=VALUE, as in branch=main",
					 labels->items[i]);
	return 0;
}

static int check_ids(sqlite3 *db, const string_list *ids, struct error *err)
{
	for (size_t i = 0; i < ids->count; i++) {
		int64_t found;

		if (sql_integer(
			    sql_prepare(
				    db, err,
				    "SELECT count(*) FROM runs WHERE %Q IN (CAST(run_id AS TEXT), uuid)",
				    ids->items[i]),
			    &found, err) < 0)
			return -1;
		if (!found)
			return error_set(err,
					 "there is no run '%s'; 'fenceline runs DB' lists them",
					 ids->items[i]);
	}
	return 0;
}

static void append_one_of(sqlite3_str *sql, const char *left, const string_list *values)
{
	sqlite3_str_appendf(sql, "%s IN (", left);
	for (size_t i = 0; i < values->count; i++)
		sqlite3_str_appendf(sql, "%s%Q", i ? ", " : "", values->items[i]);
	sqlite3_str_appendall(sql, ")");
}

static void append_conditions(sqlite3_str *sql, const struct run_selection *selection)
{
	if (selection->ids.count) {
		/* Two lists, since SQLite limits a chain of ORs to a thousand. */
		append_one_of(sql, "(CAST(run_id AS TEXT)", &selection->ids);
		append_one_of(sql, " OR uuid", &selection->ids);
	}
	sqlite3_str_appendall(sql, selection->ids.count ? ")" : "1");
	for (size_t i = 0; i < selection->labels.count; i++) {
		const char *label = selection->labels.items[i];
		const char *equals = strchr(label, '=');

		sqlite3_str_appendf(
			sql,
			" AND run_id IN (SELECT run_id FROM run_labels WHERE key = %.*Q AND value = %Q)",
			(int)(equals - label), label, equals + 1);
	}
}

sqlite3_stmt *run_selection_prepare(sqlite3 *db, const struct run_selection *selection,
				    struct error *err)
{
	if (labels_check(&selection->labels, err) < 0 || check_ids(db, &selection->ids, err) < 0)
		return NULL;

	sqlite3_str *builder = sqlite3_str_new(db);
	append_conditions(builder, selection);
	char *conditions = sqlite3_str_finish(builder);
	if (!conditions) {
		error_no_memory(err);
		return NULL;
	}

	sqlite3_stmt *statement = sql_prepare(
		db, err,
		"WITH dated AS (SELECT run_id, uuid,"
		"  coalesce(started_at, max(started_at) OVER (ORDER BY run_id)) AS date FROM runs) "
		"SELECT run_id FROM ("
		"  SELECT run_id, date FROM dated WHERE %s ORDER BY date DESC, run_id DESC LIMIT %lld) "
		"ORDER BY date, run_id",
		conditions, selection->last ? (long long)selection->last : -1LL);
	sqlite3_free(conditions);
	return statement;
}
