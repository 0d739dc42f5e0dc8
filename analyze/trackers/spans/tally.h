/* The metrics of spans, for each name. */
#pragma once

#include "analyze/trackers/spans/span.h"

struct span_tally {
	struct run *run;
	struct distribution_pool pool;
	struct map by_name;
	int64_t beyond_limit; /* spans whose name found no room */
};

void span_tally_init(struct span_tally *t, struct run *run);
void span_tally_deinit(struct span_tally *t);

/* A span without a duration is left out of the values, and counted in the bounds. */
int span_tally_add(struct span_tally *t, const struct program_span *span, struct error *err);
/* For a span that is open when the run ends. Call it after all others were added. */
int span_tally_add_unfinished(struct span_tally *t, const struct program_span *span,
			      struct error *err);
int span_tally_put(struct span_tally *t, struct error *err);
