/* Gathers inputs into a scratch database. */
#include "analyze/runs/workspace.h"

#include "analyze/db/sqlite_sink.h"
#include "analyze/runs/batch.h"
#include "analyze/runs/stored.h"
#include "format/base/text.h"

struct workspace {
	sqlite3 *db;
	table_set wanted;
	struct ledger ledger;
	struct buffer replaced; /* the ids of runs that later ones hold all of, for SQL's IN */
	struct progress progress;
};

static void workspace_deinit(struct workspace *w)
{
	progress_erase(&w->progress);
	sqlite3_close_v2(w->db);
	ledger_deinit(&w->ledger);
	buffer_deinit(&w->replaced);
}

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

static void append_id(struct buffer *list, int64_t id)
{
	buffer_printf(list, "%s%lld", list->size ? "," : "", (long long)id);
}

/*
 * Decides on a run that is about to get the number @id. Returns 1 if it counts, 0 if the run
 * @ret_holder holds all of it, or -1.
 */
static int admit(struct workspace *w, const char *uuid, const struct run_identity *identity,
		 int64_t id, const char *name, int64_t *ret_holder, struct error *err)
{
	struct ledger_match match = ledger_match(&w->ledger, uuid, identity);

	if (match.relation == RUN_OVERLAPS)
		return ledger_refuse_overlap(name, match.entry, err);
	if (match.relation == RUN_SAME || match.relation == RUN_PART) {
		*ret_holder = match.entry->id;
		return 0;
	}
	for (const struct ledger_entry *e = match.entry; e; e = e->also_replaced) {
		progress_erase(&w->progress);
		text_message("%s is part of %s, and is left out", e->name, name);
		append_id(&w->replaced, e->id);
	}
	return ledger_add(&w->ledger, uuid, identity, id, name, err) < 0 ? -1 : 1;
}

static int add_input(struct workspace *w, struct batch *batch, int64_t run_id, struct error *err)
{
	AUTO(sqlite_sink_guard)
	struct row_sink *sink = sqlite_sink_create(w->db, run_id, w->wanted, err);
	struct run_outcome outcome;
	int64_t holder = UNKNOWN;

	if (!sink || sql_run(w->db, err, "SAVEPOINT input") < 0 ||
	    batch_analyse(batch, sink, &outcome, err) < 0)
		return -1;

	int counts = admit(w, outcome.uuid, batch_identity(batch), run_id, batch_name(batch),
			   &holder, err);

	if (counts)
		return counts < 0 ? -1 : sql_run(w->db, err, "RELEASE input");
	progress_erase(&w->progress);
	text_message("%s is the same recording as run %lld, and is left out", batch_name(batch),
		     (long long)holder);
	return sql_run(w->db, err, "ROLLBACK TO input; RELEASE input");
}

/* Decides on each run of @from, and lists in @ret, for SQL's IN, those that are left out. */
static int admit_stored(struct workspace *w, sqlite3 *from, const char *path, int64_t id_offset,
			struct buffer *ret, struct error *err)
{
	AUTO_STATEMENT sqlite3_stmt *runs = stored_runs_prepare(from, NULL, err);
	AUTO(stored_run_deinit) struct stored_run run = { 0 };
	AUTO_BUFFER struct buffer name = { 0 };
	int status = runs ? 1 : -1;
	size_t count = 0;

	while (status > 0 && (status = stored_runs_next(runs, &run, err)) > 0) {
		int64_t holder;

		name.size = 0;
		buffer_printf(&name, "run %lld of %s", (long long)run.id, path);

		/* The sum wraps only in a database that was made for that purpose. */
		int64_t id = (int64_t)((uint64_t)run.id + (uint64_t)id_offset);
		int counts =
			admit(w, run.uuid, &run.identity, id, buffer_string(&name), &holder, err);

		if (counts < 0)
			return -1;
		if (!counts) {
			append_id(ret, run.id);
			count++;
		}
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

static int add_database(struct workspace *w, const char *path, int64_t first_run_id,
			struct error *err)
{
	AUTO_DATABASE sqlite3 *from = database_open_for_reading(path, err);
	AUTO_BUFFER struct buffer repeats = { 0 };

	if (!from)
		return -1;
	if (sql_run(from, err, "SAVEPOINT snapshot") < 0 ||
	    admit_stored(w, from, path, first_run_id - 1, &repeats, err) < 0 ||
	    workspace_warn_of_unstored(from, path, w->wanted, err) < 0)
		return error_context(err, "%s", path);
	for (enum table_id id = 0; id < TABLE_COUNT; id++)
		if ((id == TABLE_RUNS || w->wanted & TABLE_BIT(id)) &&
		    copy_table(from, w->db, &tables[id], first_run_id - 1, buffer_string(&repeats),
			       err) < 0)
			return error_context(err, "%s", path);
	return 0;
}

static int add_recordings(struct workspace *w, const struct recordings *recordings,
			  const struct run_options *options, struct error *err)
{
	AUTO_BATCH struct batch *batch =
		batch_create(recordings, w->wanted, options, &w->progress, err);

	if (!batch)
		return -1;
	for (size_t i = 0; i < recordings->list.count; i++) {
		const struct recording *recording = &recordings->list.items[i];
		const char *database = recording_database(recording);
		int64_t run_id;

		if (database_next_run_id(w->db, &run_id, err) < 0)
			return -1;
		if (database) {
			progress_erase(&w->progress);
			if (add_database(w, database, run_id, err) < 0)
				return -1;
			w->progress.done_size += (uint64_t)recording_size(recording);
		} else if (batch_open(batch, i, err) < 0 || add_input(w, batch, run_id, err) < 0) {
			return -1;
		}
	}
	if (buffer_check(&w->replaced, err) < 0)
		return -1;
	return w->replaced.size ? stored_runs_delete(w->db, buffer_string(&w->replaced), 0, err)
				: 0;
}

/* A database keeps its frames as they were found at export. @path is NULL for other inputs. */
static int warn_of_frames(const char *path, const struct frame_options *asked, struct error *err)
{
	if (!path || (!frame_options_name_boundary(asked) && !asked->budget))
		return 0;

	AUTO_DATABASE sqlite3 *db = database_open_for_reading(path, err);
	int64_t others;

	if (!db)
		return -1;
	if (sql_integer(
		    sql_prepare(
			    db, err,
			    "SELECT count(*) FROM runs LEFT JOIN frame_rules USING (run_id)"
			    " WHERE marker IS NOT %Q OR iif(budget_from = 'option', budget_ns, 0) != %lld"
			    " OR event IS NOT %Q OR (%d AND budget_from IS NOT 'auto')",
			    asked->marker, asked->budget_ns, asked->event, asked->budget_is_auto),
		    &others, err) < 0)
		return error_context(err, "%s", path);
	if (others)
		text_message(
			"warning: %s keeps the frames that it was exported with; give the frame options to export",
			path);
	return 0;
}

/* A stored run cannot be cut, so it must have been exported with the window that is @asked for. */
static int check_window(const char *path, const struct time_window *asked, struct error *err)
{
	if (!path || !time_window_is_set(asked))
		return 0;

	AUTO_DATABASE sqlite3 *db = database_open_for_reading(path, err);
	struct window_text window = time_window_text(asked);

	if (!db)
		return -1;

	AUTO_STATEMENT sqlite3_stmt *counts = sql_prepare(
		db, err,
		"SELECT count(*), total(value IS NOT %Q) FROM runs LEFT JOIN run_info AS i"
		" ON i.run_id = runs.run_id AND key = '" INFO_WINDOW "'",
		window.text);
	if (!counts || sql_step(counts, err) < 0)
		return error_context(err, "%s", path);

	long long all = sqlite3_column_int64(counts, 0), others = sqlite3_column_int64(counts, 1);

	if (others && others == all)
		return error_set(err,
				 "%s is a database, whose runs cannot be cut to a window; "
				 "give their logs, or export those with %s",
				 path, window.text);
	if (others)
		text_message("warning: %s: %lld of its %lld runs were not exported with %s, "
			     "and stay as they are",
			     path, others, all, window.text);
	return 0;
}

sqlite3 *workspace_open_recordings(const struct recordings *recordings, table_set wanted,
				   const struct run_options *options, struct error *err)
{
	const struct recording *items = recordings->list.items;

	for (size_t i = 0; i < recordings->list.count; i++)
		if (warn_of_frames(recording_database(&items[i]), &options->frames, err) < 0 ||
		    check_window(recording_database(&items[i]), &options->window, err) < 0)
			return NULL;
	if (recordings->list.count == 1 && recording_database(items))
		return database_open_for_reading(recording_database(items), err);

	AUTO(workspace_deinit)
	struct workspace w = { database_create_scratch(err), .wanted = wanted };

	progress_init(&w.progress);
	if (!w.db || sql_run(w.db, err, "BEGIN") < 0 ||
	    add_recordings(&w, recordings, options, err) < 0 || sql_run(w.db, err, "COMMIT") < 0)
		return NULL;
	return take_pointer(&w.db);
}

sqlite3 *workspace_open(const struct file_list *inputs, table_set wanted,
			const struct run_options *options, struct error *err)
{
	AUTO_RECORDINGS struct recordings recordings = { 0 };

	if (recordings_init(&recordings, inputs, err) < 0)
		return NULL;
	return workspace_open_recordings(&recordings, wanted, options, err);
}
