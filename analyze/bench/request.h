/* What fenceline bench is asked to do, in either of its forms. */
#pragma once

#include "analyze/compare/outputs.h"
#include "analyze/model/run.h"

struct bench_request {
	string_list recorder_options;
	struct run_options analysis;
	int64_t warmups;
	const char *prepare; /* a shell command for before each run, or NULL */
	const char *keep;    /* a folder for the logs, or NULL */
	bool show_output;
	int64_t runs; /* of each command; for a comparison, the most */

	/* To compare two commands. */
	const char *commands[SIDE_COUNT];
	struct policy policy;
	struct output_request output;

	/* To add runs of one command to a database. */
	string_list words;
	const char *database;
	bool metrics_only;
};

/* If it is interrupted, @ret is never a pass. */
int bench_compare(const struct bench_request *request, enum outcome *ret, struct error *err);
/* @ret_complete is false if it was interrupted. The runs that had ended are stored even then. */
int bench_store(const struct bench_request *request, bool *ret_complete, struct error *err);
