/* Puts the rows of the tables about frames, and the frame metrics. */
#pragma once

#include "analyze/trackers/frames/boundaries.h"
#include "analyze/trackers/frames/store.h"
#include "analyze/trackers/path/archive.h"

/* Every edge has been through the sweep. */
int diagnose(struct frame_store *store, const struct boundaries *b, struct archive *archive,
	     struct error *err);
