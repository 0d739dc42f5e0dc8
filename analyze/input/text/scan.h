/* Steps over the front of a run of trace text. Nothing depends on the locale. */
#pragma once

#include "format/base/bytes.h"

static inline bool scan_is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool scan_is_word(char c)
{
	return scan_is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

/* Removes and returns the first @size bytes, which must be there. */
static inline struct bytes scan_skip(struct bytes *b, size_t size)
{
	struct bytes head = { b->data, size };

	b->data += size;
	b->size -= size;
	return head;
}

static inline struct bytes scan_while(struct bytes *b, bool (*accept)(char))
{
	size_t size = 0;

	while (size < b->size && accept(b->data[size]))
		size++;
	return scan_skip(b, size);
}

/* False if there is no digit, or the number does not fit. */
static inline bool scan_decimal(struct bytes *b, uint64_t *ret)
{
	struct bytes digits = scan_while(b, scan_is_digit);

	*ret = 0;
	for (size_t i = 0; i < digits.size; i++) {
		if (__builtin_mul_overflow(*ret, 10, ret) ||
		    __builtin_add_overflow(*ret, digits.data[i] - '0', ret))
			return false;
	}
	return digits.size > 0;
}

static inline bool scan_is_hex(char c)
{
	return scan_is_digit(c) || (c >= 'a' && c <= 'f');
}

/* Lower-case digits without a prefix. False if there are none, or more than 16. */
static inline bool scan_hex(struct bytes *b, uint64_t *ret)
{
	struct bytes digits = scan_while(b, scan_is_hex);

	*ret = 0;
	for (size_t i = 0; i < digits.size; i++) {
		char c = digits.data[i];

		*ret = *ret << 4 | (uint64_t)(scan_is_digit(c) ? c - '0' : c - 'a' + 10);
	}
	return digits.size > 0 && digits.size <= 16;
}

/* Removes @suffix from the end of @b if it is there. */
static inline bool scan_drop_suffix(struct bytes *b, const char *suffix)
{
	size_t size = strlen(suffix);

	if (b->size < size || memcmp(b->data + b->size - size, suffix, size) != 0)
		return false;
	b->size -= size;
	return true;
}
