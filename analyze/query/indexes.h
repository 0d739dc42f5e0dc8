/*
 * Chooses the indexes that a scratch database needs for one statement: those in which it would
 * search a range of times. Any other would cost time to build, and would stop SQLite from building
 * a better one for a join.
 */
#pragma once

#include "analyze/db/sql.h"
#include "format/base/buffer.h"

/* Adds every index to the scratch database @empty, and appends to @ret the SQL of those chosen. */
int query_indexes_choose(sqlite3 *empty, const char *sql, struct buffer *ret, struct error *err);
/* Builds what was @chosen, unless @db is a stored database, which is only read. */
int query_indexes_build(sqlite3 *db, struct buffer *chosen, struct error *err);
