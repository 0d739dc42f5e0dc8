/* A hash map from 64-bit keys to non-NULL pointers, which it does not own. Zeroed, it is empty. */
#pragma once

#include "format/base/bytes.h"
#include "format/base/error.h"

struct map_slot {
	uint64_t key;
	void *value;
};

struct map {
	struct map_slot *slots;
	size_t capacity; /* 0 or a power of two */
	size_t count;
};

void map_deinit(struct map *m);
/* As map_deinit(), after calling free() on every value. */
void map_deinit_free(struct map *m);
void *map_get(const struct map *m, uint64_t key);
/* Adds or replaces. */
int map_put(struct map *m, uint64_t key, void *value, struct error *err);
/* Returns the value for @key, first adding a zeroed allocation of @size bytes if there is none. */
void *map_obtain(struct map *m, uint64_t key, size_t size, struct error *err);
/* Returns the value that was removed, or NULL. */
void *map_remove(struct map *m, uint64_t key);
/* The first value at or after *@position, which moves past it; NULL at the end. */
void *map_next(const struct map *m, size_t *position);

/* Visits the values in no particular order. The map must not change meanwhile. */
#define map_for_each(m, variable) \
	for (size_t position_ = 0; ((variable) = map_next(m, &position_));)

/* Scatters the bits of @value; no two values give the same result. */
static inline uint64_t hash_u64(uint64_t value)
{
	value = (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15);
	value = (value ^ value >> 29) * UINT64_C(0xd6e8feb86659fd93);
	return value ^ value >> 32;
}

/* Not cryptographic, and the same on every machine. */
uint64_t hash_bytes(struct bytes b, uint64_t seed);
