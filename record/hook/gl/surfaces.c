/*
 * The table needs no lock, because a surface is current on one thread at a time. Nothing tells the
 * hook that an X window is gone, so when the table is full the longest unused entry is replaced.
 */
#include "record/hook/gl/surfaces.h"

#include <stdatomic.h>
#include <stddef.h>

#define MAX_SURFACES 256

static struct entry {
	_Atomic uintptr_t surface; /* 0 if the entry is free */
	_Atomic uint32_t number;
	_Atomic uint32_t last_swap;
} table[MAX_SURFACES];

static _Atomic uint32_t swaps, numbers;

static struct entry *find(uintptr_t surface)
{
	for (size_t i = 0; i < MAX_SURFACES; i++) {
		if (table[i].surface == surface)
			return &table[i];
	}
	return NULL;
}

static struct entry *find_longest_unused(void)
{
	struct entry *oldest = table;

	for (size_t i = 1; i < MAX_SURFACES; i++) {
		if ((int32_t)(table[i].last_swap - oldest->last_swap) < 0)
			oldest = &table[i];
	}
	return oldest;
}

static struct entry *add(uintptr_t surface)
{
	for (;;) {
		struct entry *entry = find(0);
		uintptr_t old = 0;

		if (!entry) {
			entry = find_longest_unused();
			old = entry->surface;
		}
		if (atomic_compare_exchange_strong(&entry->surface, &old, surface)) {
			entry->number = ++numbers;
			return entry;
		}
	}
}

int64_t surface_number(uintptr_t surface)
{
	if (!surface)
		return 0;

	struct entry *entry = find(surface);

	if (!entry)
		entry = add(surface);
	atomic_store_explicit(&entry->last_swap, ++swaps, memory_order_relaxed);
	return entry->number;
}

void surface_forget(uintptr_t surface)
{
	struct entry *entry = find(surface);

	if (entry)
		atomic_compare_exchange_strong(&entry->surface, &surface, 0);
}
