/* Gathers inputs into a scratch database. */
#include "analyze/commands/workspace.h"

#include "analyze/analysis.h"
#include "analyze/output/sqlite_sink.h"

static int add_input(sqlite3 *db, const char *path, int64_t run_id, table_set wanted,
		     const struct run_options *options, struct error *err)
{
	AUTO(input_close_guard) struct input *input = input_open(path, err);
	AUTO(sqlite_sink_guard)
	struct row_sink *sink = input ? sqlite_sink_create(db, run_id, wanted, err) : NULL;
	struct run_outcome outcome;

	return sink ? analysis_run_input(input, options, sink, &outcome, err) : -1;
}

static int copy_table(sqlite3 *from, sqlite3 *to, const struct table *table, int64_t id_offset,
		      struct error *err)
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
		sql_prepare(from, err, "SELECT run_id + %lld%s FROM %s", id_offset,
			    buffer_string(&names), table->name);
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

	if (!from || sql_run(from, err, "BEGIN") < 0)
		return -1;
	for (enum table_id id = 0; id < TABLE_COUNT; id++)
		if ((id == TABLE_RUNS || wanted & TABLE_BIT(id)) &&
		    copy_table(from, db, &tables[id], first_run_id - 1, err) < 0)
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
