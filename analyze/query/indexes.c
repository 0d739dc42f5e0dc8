/* SQLite may reword its query plans. A step that is not recognized only costs speed. */
#include "analyze/query/indexes.h"

#include "analyze/base/embedded.h"
#include "analyze/db/database.h"

int query_indexes_choose(sqlite3 *empty, const char *sql, struct buffer *ret, struct error *err)
{
	enum {
		DETAIL = 3
	};
	struct error ignored;
	int status;

	if (database_add_indexes(empty, embedded_text("schemas/indexes.sql"), err) < 0)
		return -1;

	/* This fails if the statement is itself an EXPLAIN. */
	AUTO_STATEMENT sqlite3_stmt *plan =
		sql_prepare(empty, &ignored, "EXPLAIN QUERY PLAN %s", sql);
	if (!plan)
		return 0;
	while ((status = sql_step(plan, err)) > 0) {
		AUTO_STATEMENT sqlite3_stmt *index = sql_prepare(
			empty, err,
			"SELECT replace(sql, 'INDEX', 'INDEX IF NOT EXISTS') FROM sqlite_master"
			" WHERE type = 'index' AND %Q GLOB '* INDEX ' || name || ' (*>*<*'",
			sql_text(plan, DETAIL));

		if (!index || (status = sql_step(index, err)) < 0)
			return -1;
		if (status)
			buffer_printf(ret, "%s;", sql_text(index, 0));
	}
	return status < 0 ? -1 : buffer_check(ret, err);
}

int query_indexes_build(sqlite3 *db, struct buffer *chosen, struct error *err)
{
	int64_t is_stored;

	if (!chosen->size)
		return 0;
	if (sql_integer(sql_prepare(db, err, "PRAGMA query_only"), &is_stored, err) < 0)
		return -1;
	return is_stored ? 0 : database_add_indexes(db, buffer_string(chosen), err);
}
