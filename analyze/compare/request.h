/* One comparison from start to end: it reads both sides, judges, and writes each output. */
#pragma once

#include "analyze/compare/outputs.h"
#include "analyze/compare/side_request.h"
#include "analyze/model/run.h"

struct compare_request {
	struct side_request sides[SIDE_COUNT];
	struct run_options analysis;
	struct policy policy;
	const char *group_by; /* overrides the policy's; NULL if it was not given */
	struct output_request output;
};

void compare_request_deinit(struct compare_request *request);
int compare_execute(const struct compare_request *request, enum outcome *ret, struct error *err);
