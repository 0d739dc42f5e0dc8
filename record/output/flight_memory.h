/*
 * A flight recorder's memory: compressed blocks, in segments. A log can begin only where a segment
 * does, so the oldest go a segment at a time, and the open one always stays.
 */
#pragma once

#include "record/output/outbox.h"

struct flight_memory_segment {
	int64_t from_ns;
	uint64_t size;
	ARRAY(struct shared_block *) blocks;
};

/* Zeroed but for the limits, it is empty. */
struct flight_memory {
	int64_t keep_ns;
	uint64_t max_bytes;
	ARRAY(struct flight_memory_segment) segments;
	uint64_t size;
	bool cut_short; /* something younger than keep_ns had to go */
};

void flight_memory_deinit(struct flight_memory *memory);

int flight_memory_begin_segment(struct flight_memory *memory, int64_t now_ns, struct error *err);
/* Takes over the caller's hold on @block, even on failure. */
int flight_memory_add(struct flight_memory *memory, struct shared_block *block, struct error *err);
/* Drops what is no longer needed to reach back keep_ns from @now_ns. */
void flight_memory_expire(struct flight_memory *memory, int64_t now_ns);
int flight_memory_post(const struct flight_memory *memory, struct outbox *outbox,
		       struct error *err);
