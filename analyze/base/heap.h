/*
 * A binary heap that gives the earliest entry first. Zeroed, it is empty; its owner frees `items`.
 */
#pragma once

#include "format/base/buffer.h"

struct heap_entry {
	int64_t ts_ns;
	uint64_t order; /* decides between equal times */
	void *value;
};

struct heap {
	struct heap_entry *items;
	size_t count;
	size_t capacity;
};

static inline bool heap_before(const struct heap_entry *a, const struct heap_entry *b)
{
	return a->ts_ns < b->ts_ns || (a->ts_ns == b->ts_ns && a->order < b->order);
}

/* INT64_MAX when empty. */
static inline int64_t heap_top_time(const struct heap *h)
{
	return h->count ? h->items[0].ts_ns : INT64_MAX;
}

static inline int heap_push(struct heap *h, struct heap_entry entry, struct error *err)
{
	if (!ARRAY_PUSH(h, err))
		return -1;

	size_t i = h->count - 1;
	for (; i && heap_before(&entry, &h->items[(i - 1) / 2]); i = (i - 1) / 2)
		h->items[i] = h->items[(i - 1) / 2];
	h->items[i] = entry;
	return 0;
}

static inline void heap_replace_top(struct heap *h, struct heap_entry entry)
{
	size_t i = 0;

	for (size_t child = 1; child < h->count; i = child, child = 2 * i + 1) {
		if (child + 1 < h->count && heap_before(&h->items[child + 1], &h->items[child]))
			child++;
		if (!heap_before(&h->items[child], &entry))
			break;
		h->items[i] = h->items[child];
	}
	h->items[i] = entry;
}

/* Removes the earliest entry, which must exist, and returns its value. */
static inline void *heap_pop(struct heap *h)
{
	void *value = h->items[0].value;

	heap_replace_top(h, h->items[--h->count]);
	return value;
}
