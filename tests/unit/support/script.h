/* Builds a run out of records and made-up events, analyzes it, and keeps the tables for queries. */
#pragma once

#include "analyze/db/sql.h"
#include "format/log/record.h"

struct script {
	struct buffer records;
	const char
		*formats[32]; /* the `fields` of each event defined so far; its id is its place */
	const char *names[32];
	size_t format_count;
	sqlite3 *db; /* after script_analyze() */
};

/* Defines four CPUs, and starts the run at @start_ns. */
void script_init(struct script *s, int64_t start_ns);
void script_deinit(struct script *s);

void script_put(struct script *s, struct record record);
/*
 * @fields lists "NAME:TYPE" with spaces between. The types are 4 and 8, whose arguments are
 * uint64_t, and s, whose argument is a string. Events of one CPU must come in time order.
 */
void script_event(struct script *s, int64_t ts_ns, unsigned cpu, unsigned tid, const char *name,
		  const char *fields, ...);

/* Ends the run and analyzes it. */
void script_analyze(struct script *s);
/* The result of @sql as text: "|" between columns, ";" between rows, "-" for NULL. */
void script_expect(const struct script *s, const char *sql, const char *expected);
