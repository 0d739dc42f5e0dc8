/* One database that holds every input of a command, whether each was a log or a database. */
#pragma once

#include "analyze/db/database.h"
#include "analyze/model/run.h"
#include "analyze/runs/recordings.h"

/*
 * Only the @wanted tables are sure to be filled. A lone database is used as it is. Otherwise runs
 * are numbered in the order of @inputs, pieces are joined, and a run that another holds all of is
 * left out, with a message. Runs that overlap in part are an error.
 */
sqlite3 *workspace_open(const struct file_list *inputs, table_set wanted,
			const struct run_options *options, struct error *err);
sqlite3 *workspace_open_recordings(const struct recordings *recordings, table_set wanted,
				   const struct run_options *options, struct error *err);

/* Warns if runs in @db, which is the file @path, were stored without one of the @wanted tables. */
int workspace_warn_of_unstored(sqlite3 *db, const char *path, table_set wanted, struct error *err);
