/* One database that holds every input of a command, whether each was a log or a database. */
#pragma once

#include "analyze/output/database.h"
#include "analyze/trackers/run.h"

/*
 * Only the @wanted tables are sure to be filled. A lone database is used as it is. Otherwise runs
 * are numbered in the order of @inputs.
 */
sqlite3 *workspace_open(const string_list *inputs, table_set wanted,
			const struct run_options *options, struct error *err);
