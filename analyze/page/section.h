/*
 * A table of values in a page, stored by columns and deflated, as analyze/web/report/columns.js
 * reads it. Before deflation, each column is one byte for each row, an enum cell_type, followed by
 * the values of the cells that are not NULL:
 *
 *	integer   a zigzag varint; in a column of times or ids, the difference from the one before
 *	text      a varint, its index in the one list of texts that all sections share
 *	real      an IEEE 754 double, little-endian
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analyze/db/sql.h"
#include "format/base/buffer.h"

/* A script's numbers hold 53 bits, and a difference and its sign take two more than a value. */
#define SECTION_MAX_INTEGER (INT64_C(1) << 51)

struct text_list {
	json_t *texts;	 /* an array */
	json_t *indexes; /* an object, with the index of each */
	struct buffer scratch;
};

struct section_column {
	const char *name;
	bool is_differenced;
	int64_t previous;
	struct buffer types, values;
};

/* With only `texts` set, it is empty. Cells are put row by row; section_write() reports errors. */
struct section {
	struct text_list *texts;
	ARRAY(struct section_column) columns;
	size_t next_column;
	bool failed;
};

void section_deinit(struct section *s);

#define AUTO_SECTION AUTO(section_deinit)

/* Borrows the @names. */
int section_add_columns(struct section *s, const char *const *names, size_t count,
			struct error *err);
/* The same, with the names of a statement's columns. */
int section_add_columns_of(struct section *s, sqlite3_stmt *rows, struct error *err);

/* UNKNOWN is NULL. A value that a script cannot hold becomes text. */
void section_put_integer(struct section *s, int64_t value);
void section_put_text(struct section *s, struct bytes text);
/* Puts each column of the statement's current row. */
void section_put_row(struct section *s, sqlite3_stmt *row);

/* The rows stand for @total in the run, of which each @stride became one. */
int section_write(struct section *s, FILE *out, const char *id, int64_t total, int64_t stride,
		  struct error *err);
