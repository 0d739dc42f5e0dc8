/*
 * The text of a query: where it comes from, and what the comments at its top declare.
 *
 *	-- What it answers, in the first line.
 *	-- param NAME: a required parameter
 *	-- param NAME=DEFAULT: an optional one; after a whole number, only whole numbers will do
 *	-- param NAME=DEFAULT|OTHER|OTHER: one with a choice of values
 *	-- empty: what to say when there are no rows
 */
#pragma once

#include "analyze/db/sql.h"
#include "analyze/model/run.h"

/* The SQL of schemas/queries/NAME.sql, or NULL. @name may begin with its @. */
const char *query_text_named(const char *name, struct error *err);
/* Prints what each named query answers, and its parameters. */
void query_text_list(void);
/* Reads @path, or standard input for "-", as UTF-8 with plain line ends. */
int query_text_load(const char *path, struct buffer *ret, struct error *err);

/* Gives each parameter of @statement its NAME=VALUE from @given, or else its default in @sql. */
int query_text_bind(sqlite3_stmt *statement, const char *sql, const string_list *given,
		    struct error *err);
/* Warns of each of @given that looks like a number and yet is bound as text. */
void query_text_warn_of_text(const string_list *given);
/* Empty if @sql has nothing to say. */
struct bytes query_text_when_empty(const char *sql);
