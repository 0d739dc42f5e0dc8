/* Rows of cells, in a CSV file as a tool wrote it or as a spreadsheet saved it again. */
#pragma once

#include "format/base/bytes.h"

#define SHEET_MAX_COLUMNS 256
#define NO_COLUMN (-1)

/* A place in the file, and the row that was read last. A copy reads on by itself. */
struct sheet {
	struct bytes rest;
	char separator;
	uint64_t line; /* the row's number, from 1 */
	struct bytes text;
	bool is_unended; /* the file ends without a line end after the row */
	int count;	 /* of the row's cells; those past SHEET_MAX_COLUMNS are not kept */
	struct bytes cells[SHEET_MAX_COLUMNS];
};

void sheet_init(struct sheet *s, struct bytes file, char separator);
/* Reads the next row that has a cell with something in it. */
bool sheet_next(struct sheet *s);

/* Without its quotes and outer spaces. It is empty if the row has no such column. */
static inline struct bytes sheet_cell(const struct sheet *s, int column)
{
	return column >= 0 && column < MIN(s->count, SHEET_MAX_COLUMNS) ? s->cells[column]
									: (struct bytes){ "", 0 };
}

/* The column whose cell is one of @names, in any case. They have "|" between them, best first. */
int sheet_find(const struct sheet *s, const char *names);
/* A finite number, with a decimal point or comma. */
bool sheet_number(const struct sheet *s, int column, double *ret);
/* A number of @unit_ns, as nanoseconds. UNKNOWN if there is none, or it is no duration. */
int64_t sheet_duration(const struct sheet *s, int column, double unit_ns);
/* Whether the cell is like 2.46696E+12, which is how spreadsheets shorten long integers. */
bool sheet_is_rounded(const struct sheet *s, int column);
