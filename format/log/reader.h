/*
 * Reads a log front to back, without seeking.
 *
 * Damage is a result, not an error. The reader finds the next good block and yields a
 * RECORD_GAP of source GAP_SOURCE_LOG, before any later record, whose reason gives the byte range.
 * A log without RECORD_END ends with such a gap too. Each definition is yielded once, however
 * often it is repeated. Records of unknown types are counted in a RECORD_NOTE just before
 * the end. Bytes that follow RECORD_END are reported after it, as a gap that lost nothing.
 *
 * A piece of a recording reads as a whole log, whose RECORD_START is moved to where the piece
 * begins and follows an INFO_SKIPPED_NS.
 */
#pragma once

#include "format/log/block.h"
#include "format/log/byte_source.h"
#include "format/log/record.h"

struct log_reader;

/* Reads as far as the first good block. Fails if there is none, or it is of a later version. */
struct log_reader *log_reader_create(struct byte_source source, struct error *err);
void log_reader_destroy(struct log_reader *r);

struct run_id log_reader_run_id(const struct log_reader *r);
/* Returns 1, 0 at the end, or -1. @ret is valid until the next call. */
int log_reader_next(struct log_reader *r, struct record *ret, struct error *err);

/* From now on, the data blocks before @sequence (see seek.h) yield no transient records. */
void log_reader_skip(struct log_reader *r, uint32_t sequence);

/* Where a log lies among the pieces of its recording. */
struct log_piece {
	uint64_t first_sequence;
	uint64_t next_sequence; /* of a piece that would continue it */
	int64_t horizon_ns;	/* the time of the latest record before it */
	bool is_final;		/* it has the run's end, not only a piece's */
};

/* Valid once log_reader_next() has returned 0. */
struct log_piece log_reader_piece(const struct log_reader *r);

/* Whether a good block header lies anywhere in @data. */
bool log_recognize(struct bytes data);
