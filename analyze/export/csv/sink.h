/* Writes DIRECTORY/TABLE.csv for each wanted table. The files appear only when committed. */
#pragma once

#include "analyze/base/staged_file.h"
#include "analyze/rows/rows.h"
#include "format/base/buffer.h"

/* Zeroed, it can be deinitialized. */
struct csv_sink {
	struct row_sink sink;
	int64_t run_id; /* for the rows that follow; the caller sets it */
	struct staged_file files[TABLE_COUNT];
	struct buffer line;
};

/* Creates @directory and its parents as needed. */
int csv_sink_init(struct csv_sink *csv, const char *directory, table_set wanted, struct error *err);
void csv_sink_deinit(struct csv_sink *csv);
/* Finds any failed write, after which a commit only renames. */
int csv_sink_flush(struct csv_sink *csv, struct error *err);
int csv_sink_commit(struct csv_sink *csv, struct error *err);
