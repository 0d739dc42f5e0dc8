/*
 * Reads protobuf's wire format. The field numbers in this folder are those of
 * protos/perfetto/trace/ in Perfetto's source.
 */
#pragma once

#include "format/base/cursor.h"

struct wire_field {
	uint64_t id;
	bool is_bytes; /* a string, a message or a packed column */
	uint64_t number;
	struct bytes bytes;
};

enum wire_status {
	WIRE_WHOLE,
	WIRE_CUT, /* the bytes end inside the field; `bytes` has what there is of it */
	WIRE_MALFORMED,
};

static inline enum wire_status wire_read(struct cursor *c, struct wire_field *ret)
{
	uint64_t tag, size;

	*ret = (struct wire_field){ 0 };
	if (!cursor_varint(c, &tag))
		return cursor_left(c) ? WIRE_MALFORMED : WIRE_CUT;
	ret->id = tag >> 3;
	if (!ret->id)
		return WIRE_MALFORMED;
	switch (tag & 7) {
	case 0:
		if (cursor_varint(c, &ret->number))
			return WIRE_WHOLE;
		return cursor_left(c) ? WIRE_MALFORMED : WIRE_CUT;
	case 1:
	case 5:
		return cursor_uint(c, tag & 4 ? 4 : 8, &ret->number) ? WIRE_WHOLE : WIRE_CUT;
	case 2:
		ret->is_bytes = true;
		if (!cursor_varint(c, &size))
			return cursor_left(c) ? WIRE_MALFORMED : WIRE_CUT;
		cursor_bytes(c, MIN(size, cursor_left(c)), &ret->bytes);
		return ret->bytes.size == size ? WIRE_WHOLE : WIRE_CUT;
	default:
		return WIRE_MALFORMED;
	}
}

/* Visits the fields of @message as @field, up to the first that is not whole. */
#define wire_for_each(message, field)                              \
	for (struct cursor field##_at = cursor_of(message, false); \
	     wire_read(&field##_at, &(field)) == WIRE_WHOLE;)

static inline enum wire_status wire_check(struct bytes message)
{
	struct cursor c = cursor_of(message, false);
	enum wire_status status = WIRE_WHOLE;
	struct wire_field field;

	while (status == WIRE_WHOLE && cursor_left(&c))
		status = wire_read(&c, &field);
	return status;
}

/* The first field @id of @message. If there is none, the result is all zeros. */
static inline struct wire_field wire_find(struct bytes message, uint64_t id)
{
	struct wire_field field;

	wire_for_each(message, field) {
		if (field.id == id)
			return field;
	}
	return (struct wire_field){ 0 };
}

/* A time, or a count: UNKNOWN if the field is missing or out of range. */
static inline int64_t wire_amount(struct wire_field field)
{
	return field.id && !field.is_bytes && field.number <= RECORD_MAX_NS ? (int64_t)field.number
									    : UNKNOWN;
}

/* The id of a thread or process, likewise. */
static inline int64_t wire_pid(struct wire_field field)
{
	return field.number <= INT32_MAX ? wire_amount(field) : UNKNOWN;
}
