/* The line that describes a field, in a tracepoint's `format` and in `header_page`. */
#pragma once

#include "format/base/bytes.h"

#define FIELD_LINE_MAX_TOKENS 16

struct field_line {
	struct bytes type[FIELD_LINE_MAX_TOKENS]; /* words and stars; the first is a word */
	size_t type_count;
	struct bytes name;
	bool is_array;
	uint32_t offset;
	uint32_t size;
	bool is_signed;
};

/* Parses "field:DECLARATION; offset:N; size:N; [signed:N;]". @ret borrows from @line. */
bool field_line_parse(struct bytes line, struct field_line *ret);
bool field_line_type_has(const struct field_line *field, const char *token);
