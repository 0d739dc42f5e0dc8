/*
 * Which fences were dropped to keep memory bounded, as one range of seqnos for each context. An
 * event that names one of them later shows that the limit has changed a result.
 */
#pragma once

#include "format/base/map.h"
#include "format/gpu/event.h"

struct forgotten_range {
	uint32_t first, last;
	bool is_set;
};

/* @contexts starts zeroed, and ends with map_deinit_free(). @key is a fence_key(). */
static inline int forgotten_add(struct map *contexts, uint64_t key, struct error *err)
{
	struct forgotten_range *range = map_obtain(contexts, key >> 32, sizeof(*range), err);
	uint32_t seqno = (uint32_t)key;

	if (!range)
		return -1;
	range->first = range->is_set ? MIN(range->first, seqno) : seqno;
	range->last = MAX(range->last, seqno);
	range->is_set = true;
	return 0;
}

static inline bool forgotten_has(const struct map *contexts, uint64_t key)
{
	const struct forgotten_range *range = contexts->count ? map_get(contexts, key >> 32) : NULL;

	return range && (uint32_t)key >= range->first && (uint32_t)key <= range->last;
}
