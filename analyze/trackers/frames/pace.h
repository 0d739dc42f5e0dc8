/*
 * A frame's pace is the median of the 19 frames around it: itself, and nine on each side. Near an
 * end of the series they are the first or the last 19. With durations in ms,
 *
 *   ... 16 16 16 40 16 16 16 ...   the 40 has a pace of 16, and stutters
 *   ... 16 16 16 33 33 33 33 ...   the first 33 has ten such among its 19, so its pace is 33
 */
#pragma once

#include <stdint.h>

#include "format/base/error.h"

#define PACE_FRAMES 19

/* Both are 0 if there are no frames to go by. */
struct pace {
	int64_t median_ns;
	int64_t slow_ns; /* the upper quartile */
};

/* The latest frames of a series. Zeroed, it has none. */
struct pace_window {
	uint64_t added, settled; /* counts of frames; the settled ones have been told their pace */
	uint64_t ids[PACE_FRAMES]; /* these two are rings */
	int64_t durations_ns[PACE_FRAMES];
	int64_t sorted_ns[PACE_FRAMES];
};

typedef int pace_handler(void *context, uint64_t id, struct pace pace, struct error *err);

/* @settle gets each frame's pace once, from a later call of one of these two. */
int pace_add(struct pace_window *w, uint64_t id, int64_t duration_ns, pace_handler *settle,
	     void *context, struct error *err);
int pace_finish(struct pace_window *w, pace_handler *settle, void *context, struct error *err);

/* Of the frames that are in the window now. */
struct pace pace_of(const struct pace_window *w);
/* The longest that a frame may take at @pace without being a stutter. It is above 0. */
int64_t pace_budget_ns(struct pace pace);
