/* The compressed pieces of a version 7 trace.dat: two 32-bit sizes, then zstd or zlib data. */
#pragma once

#include <zstd.h>

#include "analyze/input/tracedat/header.h"

struct tracedat_chunk {
	struct bytes packed;
	uint64_t size;
};

/* False if the cursor ends first. */
bool tracedat_chunk_read(struct cursor *c, struct tracedat_chunk *ret);
/*
 * Replaces the contents of @ret. False at damage, or without memory, when @ret has `failed`.
 * @zstd saves setting up a context for each chunk, and may be NULL.
 */
bool tracedat_chunk_unpack(const struct tracedat_chunk *chunk, enum tracedat_compression method,
			   ZSTD_DCtx *zstd, struct buffer *ret);
