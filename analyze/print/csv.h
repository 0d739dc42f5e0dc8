/* RFC 4180 cells. NULL is an empty cell, and empty text is "". */
#pragma once

#include "analyze/rows/rows.h"
#include "format/base/buffer.h"

#define CSV_LINE_END "\r\n"

/* Text that a spreadsheet would run as a formula gets a leading apostrophe. */
void csv_append_cell(struct buffer *line, struct value value);
/* For query engines: text is always quoted and never altered, and bit patterns are signed. */
void csv_append_exact_cell(struct buffer *line, struct value value);
/* The shortest decimal that reads back as @real. */
void csv_append_real(struct buffer *line, double real);
/* The header row of @table. */
void csv_append_header(struct buffer *line, const struct table *table);
