/* Gathers inputs into a scratch database. */
#include "analyze/runs/workspace.h"

#include "analyze/db/sqlite_sink.h"
#include "analyze/runs/batch.h"
#include "format/base/text.h"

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

/* @ret is the run before @run_id that has @uuid and spans these times, or UNKNOWN. */
static int find_earlier(sqlite3 *db, const char *uuid, int64_t first_ns, int64_t last_ns,
			int64_t run_id, int64_t *ret, struct error *err)
{
	return sql_integer(sql_prepare(db, err,
				       "SELECT run_id FROM runs WHERE uuid = %Q AND run_id < %lld"
				       " AND coalesce(first_ns, -1) <= %lld"
				       " AND coalesce(last_ns, -1) >= %lld",
				       uuid, run_id, first_ns, last_ns),
			   ret, err);
}

static int add_input(sqlite3 *db, struct batch *batch, int64_t run_id, table_set wanted,
		     struct progress *progress, struct error *err)
{
	AUTO(sqlite_sink_guard) struct row_sink *sink = sqlite_sink_create(db, run_id, wanted, err);
	struct run_outcome outcome;
	int64_t earlier;

	if (!sink || sql_run(db, err, "SAVEPOINT input") < 0 ||
	    batch_analyse(batch, sink, &outcome, err) < 0 ||
	    find_earlier(db, outcome.uuid, outcome.first_ns, outcome.last_ns, run_id, &earlier,
			 err) < 0)
		return -1;
	if (earlier == UNKNOWN)
		return sql_run(db, err, "RELEASE input");
	progress_erase(progress);
	text_message("%s is the same recording as run %lld, and is left out", batch_name(batch),
		     (long long)earlier);
	return sql_run(db, err, "ROLLBACK TO input; RELEASE input");
}

/* Lists, for an SQL IN, the runs of @from that @db already holds. */
static int find_repeats(sqlite3 *from, const char *path, sqlite3 *db, struct buffer *ret,
			struct error *err)
{
	AUTO_STATEMENT sqlite3_stmt *runs = sql_prepare(
		from, err,
		"SELECT run_id, uuid, coalesce(first_ns, -1), coalesce(last_ns, -1) FROM runs");
	int status = runs ? 1 : -1;
	size_t count = 0;

	while (status > 0 && (status = sql_step(runs, err)) > 0) {
		int64_t earlier;

		if (find_earlier(db, sql_text(runs, 1), sqlite3_column_int64(runs, 2),
				 sqlite3_column_int64(runs, 3), INT64_MAX, &earlier, err) < 0)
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

/* A pipe or a database cannot be measured beforehand, so a later input may outdo its run. */
static int drop_outdone(sqlite3 *db, struct error *err)
{
	for (;;) {
		int64_t run_id;

		if (sql_integer(
			    sql_prepare(db, err,
					"SELECT a.run_id FROM runs AS a JOIN runs AS b USING (uuid)"
					" WHERE b.first_ns <= a.first_ns AND b.last_ns >= a.last_ns"
					" AND (b.first_ns < a.first_ns OR b.last_ns > a.last_ns)"),
			    &run_id, err) < 0)
			return -1;
		if (run_id == UNKNOWN)
			return 0;
		text_message("run %lld is part of a longer one among the inputs, and is left out",
			     (long long)run_id);
		for (enum table_id id = 0; id < TABLE_COUNT; id++)
			if (sql_run(db, err, "DELETE FROM %s WHERE run_id = %lld", tables[id].name,
				    run_id) < 0)
				return -1;
	}
}

static int add_recordings(sqlite3 *db, const recording_list *recordings, table_set wanted,
			  const struct run_options *options, struct error *err)
{
	AUTO_PROGRESS struct progress progress;

	progress_init(&progress);

	AUTO_BATCH struct batch *batch = batch_create(recordings, wanted, options, &progress, err);
	if (!batch)
		return -1;
	for (size_t i = 0; i < recordings->count; i++) {
		const char *path = recordings->items[i].paths.items[0];
		int64_t run_id;

		if (database_next_run_id(db, &run_id, err) < 0)
			return -1;
		if (database_recognize(path)) {
			progress_erase(&progress);
			if (add_database(db, path, run_id, wanted, err) < 0)
				return -1;
			progress.done_size +=
				(uint64_t)MAX(recording_size(&recordings->items[i]), 0);
		} else if (batch_open(batch, i, err) < 0 ||
			   add_input(db, batch, run_id, wanted, &progress, err) < 0) {
			return -1;
		}
	}
	return 0;
}

/* A database's frames cannot be cut again. */
static int warn_of_frames(const char *path, const struct frame_options *asked, struct error *err)
{
	if ((!asked->marker && !asked->budget) || !database_recognize(path))
		return 0;

	AUTO_DATABASE sqlite3 *db = database_open_for_reading(path, err);
	int64_t others;

	if (!db)
		return -1;
	if (sql_integer(
		    sql_prepare(
			    db, err,
			    "SELECT count(*) FROM runs LEFT JOIN frame_rules USING (run_id)"
			    " WHERE marker IS NOT %Q OR iif(budget_from = 'option', budget_ns, 0) != %lld",
			    asked->marker, asked->budget_ns),
		    &others, err) < 0)
		return error_context(err, "%s", path);
	if (others)
		text_message(
			"warning: %s keeps the frames that it was exported with; give the frame options to export",
			path);
	return 0;
}

sqlite3 *workspace_open_recordings(const recording_list *recordings, table_set wanted,
				   const struct run_options *options, struct error *err)
{
	for (size_t i = 0; i < recordings->count; i++)
		if (warn_of_frames(recordings->items[i].paths.items[0], &options->frames, err) < 0)
			return NULL;
	if (recordings->count == 1 && database_recognize(recordings->items[0].paths.items[0]))
		return database_open_for_reading(recordings->items[0].paths.items[0], err);

	AUTO_DATABASE sqlite3 *db = database_create_scratch(err);
	if (!db || sql_run(db, err, "BEGIN") < 0 ||
	    add_recordings(db, recordings, wanted, options, err) < 0 || drop_outdone(db, err) < 0 ||
	    sql_run(db, err, "COMMIT") < 0)
		return NULL;
	return take_pointer(&db);
}

sqlite3 *workspace_open(const string_list *inputs, table_set wanted,
			const struct run_options *options, struct error *err)
{
	AUTO_RECORDINGS recording_list recordings = { 0 };

	if (recordings_init(&recordings, inputs, err) < 0)
		return NULL;
	return workspace_open_recordings(&recordings, wanted, options, err);
}
