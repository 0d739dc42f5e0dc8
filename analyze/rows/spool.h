/*
 * Keeps rows in an unnamed temporary file. A run's identity is known only at its end,
 * and it decides whether and where the rows are stored; nor should a database be locked while an
 * input is still being read.
 */
#pragma once

#include "analyze/base/progress.h"
#include "analyze/rows/rows.h"
#include "format/base/buffer.h"

/* Zeroed, it can be deinitialized. All rows are put before any is replayed. */
struct spool {
	struct row_sink sink;
	int fd;
	off_t size;	    /* of the file; between runs, where the next one begins */
	uint64_t rows_size; /* before compression; replaying counts this as progress */
	struct buffer rows;
	struct buffer packed;
};

int spool_init(struct spool *spool, table_set wanted, struct error *err);
void spool_deinit(struct spool *spool);

/* Gives @sink the rows of the run that begins at @start. @progress may be NULL. */
int spool_replay(struct spool *spool, off_t start, struct row_sink *sink, struct progress *progress,
		 struct error *err);
