/* Prints the rows of an SQL statement. Each function steps the statement to its end. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analyze/db/sql.h"

enum result_format {
	RESULT_TABLE,
	RESULT_CSV,
	RESULT_JSON, /* an array of objects */
};

int result_parse_format(const char *name, enum result_format *ret, struct error *err);
/* Returns 1 if there were rows, 0 if there were none, or -1. */
int result_print(sqlite3_stmt *statement, enum result_format format, FILE *out, struct error *err);

/* The current row as a JSON object, or NULL. */
json_t *result_row_json(sqlite3_stmt *statement, struct error *err);
/* All rows as a JSON array, or NULL. */
json_t *result_json(sqlite3_stmt *statement, struct error *err);

/* Characters outside ASCII are escaped, so that the text is safe on any terminal. */
#define JSON_STYLE (JSON_ENSURE_ASCII | JSON_REAL_PRECISION(17))
