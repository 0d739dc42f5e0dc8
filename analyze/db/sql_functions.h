/*
 * Adds percentile(x, p), median(x) and stddev(x), as aggregate and window functions. They skip
 * NULL. The first two go by nearest rank, as the metrics do, and so give one of the values as it
 * is.
 */
#pragma once

#include "analyze/db/sql.h"

int sql_functions_add(sqlite3 *db, struct error *err);
