/* A first pass over a trace.dat, for what must be known before its first event is yielded. */
#pragma once

#include "analyze/input/coverage.h"
#include "analyze/input/record_list.h"
#include "analyze/input/tracedat/pages.h"

struct tracedat_survey {
	struct coverage coverage;
	uint8_t seen[(UINT16_MAX + 1) / 8]; /* a bit for each event id */
	bool cut_off;
	/* Every RECORD_GAP but the losses that pages mark. The owner frees `items`. */
	record_list gaps;
};

/* @ret starts zeroed. */
int tracedat_survey(struct tracedat_file *file, struct tracedat_survey *ret, struct error *err);

static inline bool tracedat_survey_saw(const struct tracedat_survey *s, uint64_t id)
{
	return id <= UINT16_MAX && (s->seen[id / 8] & 1 << id % 8);
}
