/* The report as a page with a timeline. docs/html.md describes it. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analyze/db/sql.h"
#include "format/base/string_list.h"

/* What the report was made from, so that the page can show commands for the same input. */
struct page_input {
	const string_list *names;
	bool is_database;
};

/* The tables that page_print() reads. It says so in the page if a database lacks thread states. */
table_set page_tables(bool is_database);
int page_print(const json_t *report, sqlite3 *db, const struct page_input *input, FILE *out,
	       struct error *err);
