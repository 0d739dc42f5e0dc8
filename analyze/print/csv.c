/* Formats values for CSV. */
#include "analyze/print/csv.h"

#include <math.h>
#include <stdio.h>

static void append_digits(struct buffer *line, uint64_t magnitude, bool negative)
{
	char digits[21], *at = digits + sizeof(digits);

	do
		*--at = (char)('0' + magnitude % 10);
	while (magnitude /= 10);
	if (negative)
		*--at = '-';
	buffer_append(line, at, (size_t)(digits + sizeof(digits) - at));
}

void csv_append_real(struct buffer *line, double real)
{
	char text[32];

	if (fabs(real) < 0x1p53 && real == floor(real)) {
		append_digits(line, (uint64_t)fabs(real), real < 0);
		return;
	}
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, real);
		if (strtod(text, NULL) == real)
			break;
	}
	buffer_append(line, text, strlen(text));
}

static void append_doubling_quotes(struct buffer *line, const char *text)
{
	for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
		buffer_append(line, text, (size_t)(quote - text));
		buffer_append(line, "\"\"", 2);
	}
	buffer_append(line, text, strlen(text));
}

static void append_text(struct buffer *line, const char *text)
{
	char first = text[strspn(text, " ")];
	bool formula = first && strchr("=+-@\t\r\n", first);
	/* Spreadsheets in some languages split at semicolons, and some at tabs. */
	bool quoted = formula || !*text || strpbrk(text, "\",;\t\r\n");

	buffer_append(line, "\"'", (size_t)quoted + formula);
	append_doubling_quotes(line, text);
	buffer_append(line, "\"", quoted);
}

void csv_append_cell(struct buffer *line, struct value value)
{
	switch (value.kind) {
	case VALUE_INTEGER:
		append_digits(line,
			      value.integer < 0 ? -(uint64_t)value.integer
						: (uint64_t)value.integer,
			      value.integer < 0);
		break;
	case VALUE_BITS:
		append_digits(line, (uint64_t)value.integer, false);
		break;
	case VALUE_REAL:
		csv_append_real(line, value.real);
		break;
	case VALUE_TEXT:
		append_text(line, value.text);
		break;
	case VALUE_NULL:
		break;
	}
}

void csv_append_exact_cell(struct buffer *line, struct value value)
{
	if (value.kind != VALUE_TEXT) {
		csv_append_cell(line,
				value.kind == VALUE_BITS ? value_integer(value.integer) : value);
		return;
	}
	buffer_append(line, "\"", 1);
	append_doubling_quotes(line, value.text);
	buffer_append(line, "\"", 1);
}

void csv_append_header(struct buffer *line, const struct table *table)
{
	buffer_printf(line, "run_id");
	for (size_t i = 0; i < table->column_count; i++)
		buffer_printf(line, ",%s", table->columns[i].name);
	buffer_printf(line, CSV_LINE_END);
}
