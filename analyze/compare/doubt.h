/* What the jobs and frames that a metric leaves out do to a gate or a budget. */
#pragma once

#include "analyze/compare/comparison.h"

/* Gives bounds to the figures that leave something out, but were stored without any. */
void doubt_fill_bounds(struct comparison *c);

/* Corrects the outcome that a gate's values gave it. It is one of @family gates. */
int doubt_judge_gate(const struct comparison *c, struct finding *finding, size_t family,
		     struct error *err);
