/*
 * A tracepoint's fields, and checked access to them in an event's payload.
 *
 * libtraceevent parses the format, but only after each line has passed a strict grammar, as it
 * crashes on damaged text. The result is copied out, because its own accessors check no bounds.
 */
#pragma once

#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/ftrace/layout.h"

#define EVENT_FORMAT_MAX_FIELDS 256

enum field_kind {
	FIELD_INTEGER,	/* of 1, 2, 4 or 8 bytes; pointers too */
	FIELD_CHARS,	/* char name[N]; with size 0, it runs to the end of the event */
	FIELD_DATA_LOC, /* __data_loc char[] */
	FIELD_REL_LOC,	/* __rel_loc char[] */
	FIELD_OTHER,	/* other arrays, and structures */
};

struct event_field {
	char *name;
	enum field_kind kind;
	uint32_t offset;
	uint32_t size;
	bool is_signed;
	bool is_pointer;
	bool big_endian;
	bool is_dynamic;  /* __data_loc or __rel_loc, of any type: it says where the bytes are */
	bool is_relative; /* __rel_loc */

	/* For an integer: where it ends, and how many bits a 64-bit word has to spare beside it. */
	uint64_t end;
	uint8_t spare_bits;
	bool ends_word; /* it is the top of a little-endian word that lies inside the payload */
};

struct event_format {
	uint16_t id; /* the first two bytes of each payload */
	char *system;
	char *name;
	struct event_field *fields; /* the common_ ones included */
	size_t field_count;
};

/* Safe to call from several threads. */
struct event_format *event_format_create(const struct record_format *format,
					 const struct record_layout *layout, struct error *err);
void event_format_destroy(struct event_format *format);

/* The field of that name, if it is an integer (or text), else NULL. */
const struct event_field *event_format_integer(const struct event_format *format, const char *name);
const struct event_field *event_format_text(const struct event_format *format, const char *name);

/* For FIELD_INTEGER; sign-extends. False if @field is NULL or lies outside @payload. */
static inline bool event_field_integer(const struct event_field *field, struct bytes payload,
				       uint64_t *ret)
{
	if (!field || field->end > payload.size)
		return false;

	/* Taking the eight bytes that end with the field saves a branch on its size. */
	uint64_t word =
		__builtin_expect(field->ends_word, 1)
			? load_uint(payload.data + field->end - 8, 8, false)
			: load_uint(payload.data + field->offset, field->size, field->big_endian)
				  << field->spare_bits;

	*ret = field->is_signed ? (uint64_t)((int64_t)word >> field->spare_bits)
				: word >> field->spare_bits;
	return true;
}

/* Text up to its first NUL; for FIELD_OTHER, the bytes. False as for event_field_integer(). */
bool event_field_bytes(const struct event_field *field, struct bytes payload, struct bytes *ret);
