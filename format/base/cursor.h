/*
 * Bounded decoding of binary data. A cursor knows its end and its byte order; a read that would
 * pass the end returns false.
 */
#pragma once

#include <endian.h>

#include "format/base/bytes.h"

struct cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool big_endian;
};

/* An unsigned integer of 1, 2, 4 or 8 bytes. The caller has checked the bounds. */
static inline uint64_t load_uint(const void *from, size_t size, bool big_endian)
{
	uint16_t u16;
	uint32_t u32;
	uint64_t u64;

	switch (size) {
	case 1:
		return *(const uint8_t *)from;
	case 2:
		memcpy(&u16, from, 2);
		return big_endian ? be16toh(u16) : le16toh(u16);
	case 4:
		memcpy(&u32, from, 4);
		return big_endian ? be32toh(u32) : le32toh(u32);
	default:
		memcpy(&u64, from, 8);
		return big_endian ? be64toh(u64) : le64toh(u64);
	}
}

/* The inverse of load_uint(). */
static inline void store_uint(void *to, size_t size, bool big_endian, uint64_t value)
{
	uint64_t ordered = big_endian ? htobe64(value) : htole64(value);

	memcpy(to, (const uint8_t *)&ordered + (big_endian ? 8 - size : 0), size);
}

static inline struct cursor cursor_of(struct bytes b, bool big_endian)
{
	const uint8_t *start = (const uint8_t *)(b.data ? b.data : "");

	return (struct cursor){ start, start + b.size, big_endian };
}

static inline size_t cursor_left(const struct cursor *c)
{
	return (size_t)(c->end - c->at);
}

static inline bool cursor_bytes(struct cursor *c, uint64_t size, struct bytes *ret)
{
	if (size > cursor_left(c))
		return false;
	*ret = (struct bytes){ (const char *)c->at, (size_t)size };
	c->at += size;
	return true;
}

static inline bool cursor_uint(struct cursor *c, size_t size, uint64_t *ret)
{
	if (size > cursor_left(c))
		return false;
	*ret = load_uint(c->at, size, c->big_endian);
	c->at += size;
	return true;
}

/* Unsigned LEB128. */
static inline bool cursor_varint(struct cursor *c, uint64_t *ret)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && c->at < c->end; shift += 7) {
		uint8_t byte = *c->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80) {
			*ret = value;
			return true;
		}
	}
	return false;
}

/* A NUL-terminated string; @ret leaves out the NUL. */
static inline bool cursor_string(struct cursor *c, struct bytes *ret)
{
	const uint8_t *nul = memchr(c->at, 0, cursor_left(c));

	if (!nul)
		return false;
	*ret = (struct bytes){ (const char *)c->at, (size_t)(nul - c->at) };
	c->at = nul + 1;
	return true;
}
