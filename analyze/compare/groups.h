/* Runs that share a value of one label shared a machine's mood, and count as one. */
#pragma once

#include "analyze/compare/comparison.h"

/* Sets the comparison's `unit`, `group_counts` and `design` from its runs. */
int comparison_group_runs(struct comparison *c, struct error *err);
