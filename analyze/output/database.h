/* Opens Fenceline databases, and refuses other files untouched. */
#pragma once

#include "analyze/output/sql.h"

#define DATABASE_APPLICATION_ID 0x464e4c4e /* "FNLN" */
#define DATABASE_VERSION 1

/* Whether @path is a regular file that begins as SQLite files do. */
bool database_recognize(const char *path);

/* Opens or creates @path inside a write transaction, waiting for other writers. */
sqlite3 *database_open_for_writing(const char *path, struct error *err);
sqlite3 *database_open_for_reading(const char *path, struct error *err);
/* An empty database that vanishes when closed, and spills to a temporary file when large. */
sqlite3 *database_create_scratch(struct error *err);

/* The number that the next run gets. A removed run's number is not given again. */
int database_next_run_id(sqlite3 *db, int64_t *ret, struct error *err);
