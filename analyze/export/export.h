/* Analyses recordings and writes their tables to any number of outputs, all of it or nothing. */
#pragma once

#include "analyze/export/output.h"

#define EXPORT_INDEX(name) EXPORT_TO_##name,
enum {
	EXPORT_OUTPUTS(EXPORT_INDEX) EXPORT_TYPE_COUNT
};

extern const struct export_output_type *const export_types[EXPORT_TYPE_COUNT];

struct export_request {
	string_list operands; /* files and folders */
	struct run_options analysis;
	enum table_level level;
	const char *paths[EXPORT_TYPE_COUNT]; /* NULL for an output that is not wanted */
	const char *pcm_flags;
	const char *folded_event;
};

int export_execute(const struct export_request *request, struct error *err);
