/* A borrowed run of bytes. As text it is not NUL-terminated and need not be valid UTF-8. */
#pragma once

#include <string.h>

#include "format/base/util.h"

struct bytes {
	const char *data;
	size_t size;
};

/* Arguments for "%.*s". */
#define BYTES_ARGS(b) (int)(b).size, (b).data ? (b).data : ""

/* NULL gives empty bytes. */
static inline struct bytes bytes_of(const char *string)
{
	return (struct bytes){ string, string ? strlen(string) : 0 };
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
	return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_is(struct bytes b, const char *string)
{
	return bytes_equal(b, bytes_of(string));
}

/* Removes @prefix from @b if it is there. */
static inline bool bytes_consume(struct bytes *b, const char *prefix)
{
	size_t size = strlen(prefix);

	if (b->size == 0 || b->size < size || memcmp(b->data, prefix, size) != 0)
		return false;
	b->data += size;
	b->size -= size;
	return true;
}

/* Removes and returns what precedes the next @separator, or all that is left. */
static inline struct bytes bytes_split(struct bytes *b, char separator)
{
	const char *end = b->size ? memchr(b->data, separator, b->size) : NULL;
	struct bytes head = { b->data, end ? (size_t)(end - b->data) : b->size };

	b->size -= head.size + (end != NULL);
	b->data = end ? end + 1 : "";
	return head;
}

/* @b up to its first NUL. */
static inline struct bytes bytes_unpad(struct bytes b)
{
	return (struct bytes){ b.data, b.size ? strnlen(b.data, b.size) : 0 };
}

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static inline struct bytes bytes_trim(struct bytes b)
{
	while (b.size && is_blank(b.data[0])) {
		b.data++;
		b.size--;
	}
	while (b.size && is_blank(b.data[b.size - 1]))
		b.size--;
	return b;
}

/* A NUL-terminated copy for the caller to free, or NULL without memory. */
static inline char *bytes_copy(struct bytes b)
{
	return strndup(b.size ? b.data : "", b.size);
}
