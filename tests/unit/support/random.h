/* A seeded generator for property tests (SplitMix64): `struct random r = { seed };`. */
#pragma once

#include "format/base/util.h"

struct random {
	uint64_t state;
};

static inline uint64_t random_u64(struct random *r)
{
	uint64_t value = r->state += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

/* From 0 to @limit - 1. */
static inline uint64_t random_below(struct random *r, uint64_t limit)
{
	return random_u64(r) % limit;
}

/* A number of at most @bits bits, in which every magnitude is equally likely. */
static inline uint64_t random_bits(struct random *r, unsigned bits)
{
	uint64_t shift = 64 - bits + random_below(r, bits);

	return random_u64(r) >> shift;
}

static inline void random_fill(struct random *r, void *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)data)[i] = (uint8_t)random_u64(r);
}
