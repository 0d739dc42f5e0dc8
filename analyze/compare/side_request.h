/* What was asked for one side of a comparison. */
#pragma once

#include "analyze/runs/selection.h"

struct side_request {
	string_list operands; /* files, folders and databases; none for a base that was not given */
	struct run_selection selection;
	int64_t last, last_groups; /* as in struct side_source */
	const char *title; /* names it in the output; NULL to go by its commits or operands */
};
