/*
 * Whether a frame counts, whether it was late, and why, depends on the whole run. So frames wait in
 * a temporary file, and are judged at the end. Zeroed, the store is empty.
 */
#pragma once

#include <stdio.h>

#include "analyze/trackers/frames/sweep.h"

struct frame_store {
	ARRAY(struct frame) frames; /* the latest; the rest are in the file */
	uint64_t spilled;
	FILE *file;
};

void frame_store_deinit(struct frame_store *store);

/* For struct sweep. The frame's pace is filled in once its later neighbours have been added. */
int frame_store_add(void *frame_store, const struct frame *frame, struct error *err);
/* Fills in the pace of the last frames of every series. */
int frame_store_finish(struct frame_store *store, const struct sweep *sweep, struct error *err);

/* A change to @frame may or may not last, so making it twice must do no harm. */
typedef int stored_frame_handler(void *context, struct frame *frame, struct error *err);
/* In the order in which the frames ended. */
int frame_store_visit(struct frame_store *store, stored_frame_handler *visit, void *context,
		      struct error *err);
