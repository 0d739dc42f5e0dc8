/* Reads the identities of stored runs, and deletes stored runs. */
#include "analyze/runs/stored.h"

#define COLUMNS "run_id, uuid, first_ns, window_from_ns, last_ns, damaged"

sqlite3_stmt *stored_runs_prepare(sqlite3 *db, const char *uuid, struct error *err)
{
	if (!uuid)
		return sql_prepare(db, err, "SELECT " COLUMNS " FROM runs ORDER BY run_id");
	return sql_prepare(db, err, "SELECT " COLUMNS " FROM runs WHERE uuid = %Q ORDER BY run_id",
			   uuid);
}

static int64_t known(sqlite3_stmt *row, int column)
{
	return sql_is_null(row, column) ? UNKNOWN : sqlite3_column_int64(row, column);
}

static int read_gaps(sqlite3 *db, struct stored_run *run, struct error *err)
{
	AUTO_STATEMENT sqlite3_stmt *gaps = sql_prepare(
		db, err, "SELECT from_ns, source, to_ns, lost FROM gaps WHERE run_id = %lld",
		run->id);
	int status = gaps ? 1 : -1;

	while (status > 0 && (status = sql_step(gaps, err)) > 0) {
		struct record_gap gap = { .source = sql_bytes(gaps, 1),
					  .to_ns = known(gaps, 2),
					  .lost = known(gaps, 3) };

		if (identity_add_gap(&run->identity, known(gaps, 0), &gap, err) < 0)
			return -1;
	}
	return status;
}

int stored_runs_next(sqlite3_stmt *runs, struct stored_run *ret, struct error *err)
{
	int status = sql_step(runs, err);

	stored_run_deinit(ret);
	if (status <= 0)
		return status;
	ret->id = sqlite3_column_int64(runs, 0);
	ret->uuid = sql_text(runs, 1);
	ret->identity = (struct run_identity){ .first_ns = known(runs, 2),
					       .start_ns = known(runs, 3),
					       .last_ns = known(runs, 4),
					       .damaged = known(runs, 5) > 0 };
	if (ret->identity.damaged && read_gaps(sqlite3_db_handle(runs), ret, err) < 0)
		return -1;
	identity_finish(&ret->identity, NULL);
	return 1;
}

int stored_runs_delete(sqlite3 *db, const char *ids, table_set kept, struct error *err)
{
	for (enum table_id id = 0; id < TABLE_COUNT; id++)
		if (!(kept & TABLE_BIT(id)) &&
		    sql_run(db, err, "DELETE FROM %s WHERE run_id IN (%s)", tables[id].name, ids) <
			    0)
			return -1;
	return 0;
}
