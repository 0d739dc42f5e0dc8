/* export --sqlite: adds the runs that a database lacks. It is locked only while rows go in. */
#include "analyze/export/output.h"
#include "analyze/db/database.h"
#include "analyze/db/sqlite_sink.h"
#include "format/base/text.h"

struct sqlite_output {
	struct export_output base;
	sqlite3 *db;
	bool changed;
};

static int prepare(struct export_output *out, struct error *err)
{
	AUTO_DATABASE sqlite3 *trial = database_open_for_writing(out->path, err);

	return trial ? 0 : -1;
}

/* @ret is the number under which the database has @run, or UNKNOWN. */
static int find_stored(sqlite3 *db, const struct run_outcome *run, int64_t *ret, struct error *err)
{
	return sql_integer(sql_prepare(db, err,
				       "SELECT run_id FROM runs WHERE uuid = %Q"
				       " AND coalesce(first_ns, %lld) = %lld"
				       " AND coalesce(last_ns, %lld) = %lld",
				       run->uuid, (long long)UNKNOWN, (long long)run->first_ns,
				       (long long)UNKNOWN, (long long)run->last_ns),
			   ret, err);
}

/* Gives @run its number in the database, whether it is added or found. */
static int store_run(struct sqlite_output *s, struct export_run *run, struct error *err)
{
	struct export_plan *plan = s->base.plan;

	if (find_stored(s->db, &run->outcome, &run->id, err) < 0)
		return -1;
	if (run->id != UNKNOWN) {
		progress_erase(&plan->progress);
		text_message(
			"%s is already in %s as run %lld, and was left as it is; 'fenceline runs' can relabel or remove it",
			run->name, s->base.path, (long long)run->id);
		return 0;
	}
	if (database_next_run_id(s->db, &run->id, err) < 0)
		return -1;

	AUTO(sqlite_sink_guard)
	struct row_sink *sink = sqlite_sink_create(s->db, run->id, plan->wanted, err);
	s->changed = true;
	return sink ? export_replay(plan, run, sink, err) : -1;
}

static int fill(struct export_output *out, struct error *err)
{
	struct sqlite_output *s = (struct sqlite_output *)out;

	/* A wait for the lock comes with a message. */
	progress_erase(&out->plan->progress);
	s->db = database_open_for_writing(out->path, err);
	if (!s->db)
		return -1;
	for (size_t i = 0; i < out->plan->runs.count; i++)
		if (store_run(s, &out->plan->runs.items[i], err) < 0)
			return error_context(err, "%s", out->path);
	return 0;
}

static int commit(struct export_output *out, struct error *err)
{
	struct sqlite_output *s = (struct sqlite_output *)out;

	/* With nothing to add, not even a migration is kept. */
	if (sql_run(s->db, err, s->changed ? "COMMIT" : "ROLLBACK") < 0)
		return error_context(err, "%s", out->path);
	return 0;
}

static void deinit(struct export_output *out)
{
	sqlite3_close_v2(((struct sqlite_output *)out)->db);
}

const struct export_output_type export_to_sqlite = {
	.option = "sqlite",
	.operand = "DB",
	.help = "Add the runs that it lacks to this database, creating it if need be",
	.size = sizeof(struct sqlite_output),
	.tables = export_wanted_tables,
	.prepare = prepare,
	.fill = fill,
	.commit = commit,
	.deinit = deinit,
};
