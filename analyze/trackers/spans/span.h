/* A span, from whichever source. */
#pragma once

#include "analyze/model/run.h"

struct program_span {
	struct identity who;
	const char *kind; /* as in the table; NULL if a later release recorded it */
	const char *name; /* valid UTF-8, borrowed */
	int64_t start_ns;
	int64_t duration_ns;
	int64_t depth; /* UNKNOWN unless it is nested */
	int64_t cpu_ns, user_ns, system_ns;
	bool measures_cpu; /* spans of its kind have a CPU time once they end */
	bool only_if_slow; /* spans of its kind are recorded only when they take long */
};
