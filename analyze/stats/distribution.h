/*
 * Exact order statistics in bounded memory. Values collect in small chunks. Once the pool's share
 * of memory is used, full chunks go to a temporary file, and ranks are found by narrowing passes.
 */
#pragma once

#include "format/base/buffer.h"

/* Shared by the distributions of one run. */
struct distribution_pool {
	size_t memory_left; /* bytes */
	int spill_fd;
	int64_t spill_size;
};

void distribution_pool_init(struct distribution_pool *pool, size_t memory_bytes);
void distribution_pool_deinit(struct distribution_pool *pool);

struct distribution_chunk {
	int64_t *values; /* NULL if in the file */
	int64_t offset;
};

/* Zeroed, it is empty. */
struct distribution {
	ARRAY(struct distribution_chunk) full;
	ARRAY(int64_t) recent;
	int64_t count;
	int64_t max;
	double sum;
};

void distribution_deinit(struct distribution *d);
/* Ignores UNKNOWN. */
int distribution_add(struct distribution *d, struct distribution_pool *pool, int64_t value,
		     struct error *err);

struct distribution_summary {
	int64_t count; /* if 0, the rest means nothing */
	double sum;
	int64_t p50, p95, p99, max; /* nearest rank */
};

/* Summarises the values of @count distributions taken together. */
int distribution_summarize(const struct distribution *const *parts, size_t count,
			   const struct distribution_pool *pool, struct distribution_summary *ret,
			   struct error *err);
