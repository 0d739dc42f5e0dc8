/*
 * Gathers records into blocks and compresses them. It never seeks and knows no clock: a block is
 * sealed when it is full or when the caller flushes.
 *
 * Definitions are kept, and written ahead of the next data block whenever they have grown. They
 * are repeated after the first data block, now and then, and before the last one, so that damage
 * to one copy costs nothing.
 */
#pragma once

#include "format/log/block.h"
#include "format/log/record.h"

struct log_writer;

struct log_writer *log_writer_create(struct run_id run_id, struct block_sink sink,
				     struct error *err);
void log_writer_destroy(struct log_writer *w);

/* Seals blocks at @size bytes of records, if that is sooner than usual. */
void log_writer_limit_blocks(struct log_writer *w, uint64_t size);
/* Copies @record, which must pass record_is_valid(). RECORD_END also flushes. */
int log_writer_put(struct log_writer *w, const struct record *record, struct error *err);
/* Seals whatever is waiting. */
int log_writer_flush(struct log_writer *w, struct error *err);
/* Seals what is waiting. A log may begin with the next block, a copy of the definitions. */
int log_writer_begin_piece(struct log_writer *w, struct error *err);
/* Seals what is waiting, and lets a log end here without being cut off. More may follow. */
int log_writer_end_piece(struct log_writer *w, struct error *err);
/* Bytes handed to the sink so far. */
uint64_t log_writer_size(const struct log_writer *w);
