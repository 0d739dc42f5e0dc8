/* One history from start to end: it reads the runs, finds what changed, and writes each output. */
#pragma once

#include "analyze/compare/outputs.h"
#include "analyze/model/run.h"
#include "analyze/runs/selection.h"

struct history_request {
	string_list operands; /* databases, files and folders */
	struct run_selection selection;
	struct run_options analysis;
	struct policy policy;
	const char *by;
	const char *since; /* NULL for no verdict */
	struct output_request output;
};

void history_request_deinit(struct history_request *request);
/* Without `since`, the outcome is a pass. */
int history_execute(const struct history_request *request, enum outcome *ret, struct error *err);
