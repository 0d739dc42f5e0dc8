/* The runs of a database, as identity.h sees them. */
#pragma once

#include "analyze/db/sql.h"
#include "analyze/runs/identity.h"

/* Prepares a walk over the runs of the recording @uuid, by its index, or over all runs for NULL. */
sqlite3_stmt *stored_runs_prepare(sqlite3 *db, const char *uuid, struct error *err);

struct stored_run {
	int64_t id;
	const char *uuid; /* may be NULL; valid until the next step */
	struct run_identity identity;
};

static inline void stored_run_deinit(struct stored_run *run)
{
	identity_deinit(&run->identity);
}

/* Returns 1, 0 at the end, or -1. @ret is zeroed or holds the run before, and needs deinit. */
int stored_runs_next(sqlite3_stmt *runs, struct stored_run *ret, struct error *err);

/* Deletes the rows of the runs in @ids, a list for SQL's IN, from every table that is not @kept. */
int stored_runs_delete(sqlite3 *db, const char *ids, table_set kept, struct error *err);
