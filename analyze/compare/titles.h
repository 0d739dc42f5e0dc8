/* Names the sides of a comparison for its opening sentence. */
#pragma once

#include "analyze/compare/comparison.h"

/*
 * A side is named by its request's title, else by its runs' commits, else by its operands. Commits
 * are not used if they would give both sides one name. @ret starts empty.
 */
int comparison_titles(const struct comparison *c, struct buffer ret[SIDE_COUNT], struct error *err);
