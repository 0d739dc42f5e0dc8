/* Runs one read-only SQL statement over any inputs, and prints its rows. */
#pragma once

#include "analyze/model/run.h"
#include "analyze/print/result.h"

struct query {
	const char *sql;
	bool named;		/* the SQL is one of ours, from schemas/queries/ */
	string_list parameters; /* NAME=VALUE */
	string_list inputs;	/* files, folders and databases */
	struct run_options analysis;
	enum result_format format;
};

int query_execute(const struct query *query, struct error *err);
