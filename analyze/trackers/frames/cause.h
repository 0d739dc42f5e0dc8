/*
 * Why a frame was late: what grew in it, over the usual frame of its process. The frames that were
 * on time say what is usual, so they are all added before any late one is explained.
 */
#pragma once

#include "analyze/trackers/frames/frame.h"

/* What is measured of a frame: the time of each cause, and these. */
enum {
	MEASURE_DURATION = CAUSE_COUNT,
	MEASURE_CLOCK,
	MEASURE_STALLS, /* one for each enum stall */
	MEASURE_COUNT = MEASURE_STALLS + STALL_COUNT,
};

/* Of the processes of one name. Zeroed, it has no frames. */
struct usual_frame {
	struct distribution on_time[MEASURE_COUNT];
	int64_t median[MEASURE_COUNT];
	int64_t high[MEASURE_COUNT]; /* the 95th percentile */
	bool is_often_late;	     /* for half of its frames, or more */
};

struct verdict {
	enum cause cause;
	const char *culprit;
	const char *reason;
};

/* Without jobs, it also makes idle time of the parts in which the thread did not need a CPU. */
void cause_measure(struct frame *frame, bool has_jobs, int64_t ret[MEASURE_COUNT]);

void usual_frame_deinit(struct usual_frame *u);
int usual_frame_add(struct usual_frame *u, struct distribution_pool *pool,
		    const struct frame *frame, const int64_t values[MEASURE_COUNT],
		    struct error *err);
int usual_frame_summarize(struct usual_frame *u, const struct distribution_pool *pool,
			  struct error *err);

struct verdict cause_find(const struct usual_frame *u, const struct frame *frame,
			  const int64_t values[MEASURE_COUNT], int64_t budget_ns);
