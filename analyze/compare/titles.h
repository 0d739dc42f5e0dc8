/* Names the sides of a comparison for its opening sentence. */
#pragma once

#include "analyze/compare/comparison.h"
#include "analyze/compare/side_request.h"

/*
 * A side is named by its request's title, else by its runs' commits, else by its operands. Commits
 * are not used if they would give both sides one name. @ret starts empty.
 */
int comparison_titles(const struct comparison *c, const struct side_request requests[SIDE_COUNT],
		      const struct side_source sources[SIDE_COUNT], struct buffer ret[SIDE_COUNT],
		      struct error *err);
