/* One look at the pairs so far: it judges them, and says whether more could change the verdict. */
#pragma once

#include "analyze/compare/comparison.h"

/* Judges @c, which is loaded, at the alpha that a look has on the way to @max_pairs. */
int look_judge(struct comparison *c, size_t max_pairs, struct error *err);
/* The worst gate or budget that more pairs may decide, or NULL if the verdict is settled. */
const struct finding *look_open_finding(const struct comparison *c);
