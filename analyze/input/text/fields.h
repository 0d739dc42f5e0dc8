/* Recovers an event's fields, under the kernel's names for them, from the text printed for it. */
#pragma once

#include "analyze/input/text/line.h"

#define TEXT_MAX_FIELDS 32

enum text_field_kind {
	TEXT_FIELD_UNSIGNED,
	TEXT_FIELD_SIGNED,
	TEXT_FIELD_POINTER,
	TEXT_FIELD_STRING,
};

struct text_field {
	struct bytes name;
	enum text_field_kind kind;
	uint64_t number;
	struct bytes string;
};

/* Borrows from the line. */
struct text_event {
	struct bytes system; /* empty if it is neither printed nor known */
	struct bytes name;
	int64_t flags; /* as in its line */
	size_t field_count;
	struct text_field fields[TEXT_MAX_FIELDS];
};

/* An unknown event, or a known one in an unknown form, gets the one field `text`. */
void text_fields_parse(const struct text_line *line, struct text_event *ret);
