/* Writes one run's rows into a database, inside the caller's transaction. */
#pragma once

#include "analyze/db/sql.h"

/* NULL, or a sink to pass to sqlite_sink_destroy(). */
struct row_sink *sqlite_sink_create(sqlite3 *db, int64_t run_id, table_set wanted,
				    struct error *err);
void sqlite_sink_destroy(struct row_sink *sink);

static inline void sqlite_sink_guard(struct row_sink **sink)
{
	sqlite_sink_destroy(*sink);
}
