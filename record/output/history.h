/*
 * A flight recorder's memory: compressed blocks, in segments. A log can begin only where a segment
 * does, so the oldest go a segment at a time, and the open one always stays.
 */
#pragma once

#include "record/output/outbox.h"

struct history_segment {
	int64_t from_ns;
	uint64_t size;
	ARRAY(struct shared_block *) blocks;
};

/* Zeroed but for the limits, it is empty. */
struct history {
	int64_t keep_ns;
	uint64_t max_bytes;
	ARRAY(struct history_segment) segments;
	uint64_t size;
	bool cut_short; /* something younger than keep_ns had to go */
};

void history_deinit(struct history *history);

int history_begin_segment(struct history *history, int64_t now_ns, struct error *err);
/* Takes over the caller's hold on @block, even on failure. */
int history_add(struct history *history, struct shared_block *block, struct error *err);
/* Drops what is no longer needed to reach back keep_ns from @now_ns. */
void history_expire(struct history *history, int64_t now_ns);
int history_post(const struct history *history, struct outbox *outbox, struct error *err);
