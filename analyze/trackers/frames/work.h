/* Adds the edges of what a process does: its jobs, its submissions and its graphics calls. */
#pragma once

#include "analyze/trackers/frames/boundaries.h"

/* Only a process that can have frames by @b needs them. */
int work_subscribe(struct boundaries *b, struct error *err);
