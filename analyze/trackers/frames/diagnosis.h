/* Puts the rows of frames, frame_rules and frame_causes, and the frame metrics. */
#pragma once

#include "analyze/trackers/frames/boundaries.h"
#include "analyze/trackers/frames/store.h"

/* Every edge has been through the sweep. */
int diagnose(struct frame_store *store, const struct boundaries *b, struct error *err);
