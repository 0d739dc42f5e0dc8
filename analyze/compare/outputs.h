/*
 * Writes a judged comparison in the formats that were asked for. Open the outputs before any long
 * work, so that a mistake in one shows at once.
 */
#pragma once

#include "analyze/compare/comparison.h"
#include "format/base/string_list.h"

struct output_request {
	string_list formats; /* FORMAT[=FILE]; a table goes to standard output unless one does */
	const char *html_path;
	const char *config_path; /* where the policy came from, so that no output replaces it */
};

struct comparison_outputs {
	ARRAY(struct comparison_output) list;
};

/* No output may replace one of @inputs, which is an array of @input_count lists of paths. */
int comparison_outputs_open(struct comparison_outputs *outputs,
			    const struct output_request *request, const string_list *inputs,
			    size_t input_count, struct error *err);
void comparison_outputs_deinit(struct comparison_outputs *outputs);

/*
 * @titles name the sides in the opening sentence, as in "commit 1a2b3c4" or "'./game --fast'". They
 * are plain text, and either may be NULL.
 */
int comparison_outputs_write(struct comparison_outputs *outputs, const struct comparison *c,
			     const char *const titles[SIDE_COUNT], struct error *err);
