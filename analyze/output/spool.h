/*
 * Keeps rows, compressed, in an unnamed temporary file. A run's identity is known only at its end,
 * and it decides whether and where the rows are stored; nor should a database be locked while an
 * input is still being read.
 */
#pragma once

#include "analyze/rows.h"
#include "format/buffer.h"

/* Zeroed, it can be deinitialized. All rows are put before any is replayed. */
struct spool {
	struct row_sink sink;
	int fd;
	off_t size; /* of the file; between runs, where the next one begins */
	struct buffer rows;
	struct buffer packed;
};

int spool_init(struct spool *spool, table_set wanted, struct error *err);
void spool_deinit(struct spool *spool);

/* Gives @sink the rows of the run that begins at @start. */
int spool_replay(struct spool *spool, off_t start, struct row_sink *sink, struct error *err);
