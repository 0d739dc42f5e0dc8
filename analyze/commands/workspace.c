/* Gathers inputs into a scratch database. */
#include "analyze/commands/workspace.h"

#include "analyze/analysis.h"
#include "analyze/output/sqlite_sink.h"
#include "format/text.h"

static int warn_of_level(sqlite3 *db, const char *path, table_set missing, const char *levels,
			 const char *how, struct error *err)
{
	if (!missing)
		return 0;

	AUTO_STATEMENT sqlite3_stmt *count =
		sql_prepare(db, err, "SELECT sum(level IN (%s)), count(*) FROM runs", levels);
	if (!count || sql_step(count, err) < 0)
		return -1;
	if (sqlite3_column_int64(count, 0))
		text_message("%s: no %s for %s of %s runs, stored %s; give their logs instead",
			     path, tables[__builtin_ctzll(missing)].name, sql_text(count, 0),
			     sql_text(count, 1), how);
	return 0;
}

int workspace_warn_of_unstored(sqlite3 *db, const char *path, table_set wanted, struct error *err)
{
	table_set events = wanted & ~tables_up_to(LEVEL_DETAIL);
	table_set detail = wanted & ~tables_up_to(LEVEL_SUMMARY) & ~events;

	if (warn_of_level(db, path, detail, "'summary'", "as metrics only", err) < 0)
		return -1;
	return warn_of_level(db, path, events, "'summary', 'detail'", "without --events", err);
}

/* @ret is the run before @run_id that has @uuid, or UNKNOWN. */
static int find_earlier(sqlite3 *db, const char *uuid, int64_t run_id, int64_t *ret,
			struct error *err)
{
	return sql_integer(sql_prepare(db, err,
				       "SELECT run_id FROM runs WHERE uuid = %Q AND run_id < %lld",
				       uuid, run_id),
			   ret, err);
}

static int add_input(sqlite3 *db, const char *path, int64_t run_id, table_set wanted,
		     const struct run_options *options, struct error *err)
{
	AUTO(input_close_guard) struct input *input = input_open(path, err);
	AUTO(sqlite_sink_guard)
	struct row_sink *sink = input ? sqlite_sink_create(db, run_id, wanted, err) : NULL;
	struct run_outcome outcome;
	int64_t earlier;

	if (!sink || sql_run(db, err, "SAVEPOINT input") < 0 ||
	    analysis_run_input(input, options, sink, &outcome, err) < 0 ||
	    find_earlier(db, outcome.uuid, run_id, &earlier, err) < 0)
		return -1;
	if (earlier == UNKNOWN)
		return sql_run(db, err, "RELEASE input");
	text_message("%s is the same recording as run %lld, and is left out", input_name(input),
		     (long long)earlier);
	return sql_run(db, err, "ROLLBACK TO input; RELEASE input");
}

/* Lists, for an SQL IN, the runs of @from that @db already holds. */
static int find_repeats(sqlite3 *from, const char *path, sqlite3 *db, struct buffer *ret,
			struct error *err)
{
	AUTO_STATEMENT sqlite3_stmt *runs = sql_prepare(from, err, "SELECT run_id, uuid FROM runs");
	int status = runs ? 1 : -1;
	size_t count = 0;

	while (status > 0 && (status = sql_step(runs, err)) > 0) {
		int64_t earlier;

		if (find_earlier(db, sql_text(runs, 1), INT64_MAX, &earlier, err) < 0)
			return -1;
		if (earlier != UNKNOWN)
			buffer_printf(ret, "%s%lld", count++ ? "," : "",
				      sqlite3_column_int64(runs, 0));
	}
	if (count)
		text_message("%s: %zu of its runs came in an earlier input, and %s left out", path,
			     count, count == 1 ? "is" : "are");
	return status < 0 ? -1 : buffer_check(ret, err);
}

static int copy_table(sqlite3 *from, sqlite3 *to, const struct table *table, int64_t id_offset,
		      const char *left_out, struct error *err)
{
	AUTO_BUFFER struct buffer names = { 0 };
	AUTO_BUFFER struct buffer parameters = { 0 };

	for (size_t i = 0; i < table->column_count; i++) {
		buffer_printf(&names, ", %s", table->columns[i].name);
		buffer_printf(&parameters, ", ?");
	}
	if (buffer_check(&names, err) < 0 || buffer_check(&parameters, err) < 0)
		return -1;

	AUTO_STATEMENT sqlite3_stmt *select =
		sql_prepare(from, err, "SELECT run_id + %lld%s FROM %s WHERE run_id NOT IN (%s)",
			    id_offset, buffer_string(&names), table->name, left_out);
	AUTO_STATEMENT sqlite3_stmt *insert =
		select ? sql_prepare(to, err, "INSERT INTO %s (run_id%s) VALUES (?%s)", table->name,
				     buffer_string(&names), buffer_string(&parameters))
		       : NULL;
	int status = insert ? 1 : -1;

	while (status > 0 && (status = sql_step(select, err)) > 0) {
		for (int i = 0; i <= (int)table->column_count; i++)
			sqlite3_bind_value(insert, i + 1, sqlite3_column_value(select, i));
		if (sql_step(insert, err) < 0)
			return -1;
		sqlite3_reset(insert);
	}
	return status;
}

static int add_database(sqlite3 *db, const char *path, int64_t first_run_id, table_set wanted,
			struct error *err)
{
	AUTO_DATABASE sqlite3 *from = database_open_for_reading(path, err);
	AUTO_BUFFER struct buffer repeats = { 0 };

	if (!from)
		return -1;
	if (sql_run(from, err, "SAVEPOINT snapshot") < 0 ||
	    find_repeats(from, path, db, &repeats, err) < 0 ||
	    workspace_warn_of_unstored(from, path, wanted, err) < 0)
		return error_context(err, "%s", path);
	for (enum table_id id = 0; id < TABLE_COUNT; id++)
		if ((id == TABLE_RUNS || wanted & TABLE_BIT(id)) &&
		    copy_table(from, db, &tables[id], first_run_id - 1, buffer_string(&repeats),
			       err) < 0)
			return error_context(err, "%s", path);
	return 0;
}

sqlite3 *workspace_open(const string_list *inputs, table_set wanted,
			const struct run_options *options, struct error *err)
{
	if (inputs->count == 1 && database_recognize(inputs->items[0]))
		return database_open_for_reading(inputs->items[0], err);

	AUTO_DATABASE sqlite3 *db = database_create_scratch(err);
	if (!db || sql_run(db, err, "BEGIN") < 0)
		return NULL;
	for (size_t i = 0; i < inputs->count; i++) {
		const char *path = inputs->items[i];
		int64_t run_id;

		if (database_next_run_id(db, &run_id, err) < 0 ||
		    (database_recognize(path)
			     ? add_database(db, path, run_id, wanted, err)
			     : add_input(db, path, run_id, wanted, options, err)) < 0)
			return NULL;
	}
	return sql_run(db, err, "COMMIT") < 0 ? NULL : take_pointer(&db);
}
