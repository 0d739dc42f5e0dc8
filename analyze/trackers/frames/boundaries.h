/*
 * Adds an edge wherever a frame may begin. Which boundary is a process's best is known only at the
 * end of the run, so all are followed, unless an option names one.
 */
#pragma once

#include <regex.h>

#include "analyze/trackers/frames/swapchains.h"
#include "analyze/trackers/frames/watch.h"

struct display_series {
	int64_t crtc;
	int64_t vblanks;
	struct span seen; /* from its first vblank to its last */
	struct distribution periods;
};

struct flip_series {
	int64_t display, crtc;
	struct frame_process *owner; /* of the image that it shows */
	struct moment last;	     /* the edge of that flip */
};

struct boundaries {
	struct sweep *sweep;
	struct watch *watch;
	bool has_any;	      /* some process has boundaries of its own */
	bool cuts_at_vblanks; /* there have been some, so any process may have frames */

	bool has_pattern;
	regex_t marker;
	struct buffer text;
	bool event_is_interrupt;
	struct swapchains swapchains;

	struct flip_series flips[MAX_FLIP_SERIES];
	size_t flip_count;
	int64_t ignored_flips; /* of any more displays */

	struct distribution_pool pool;
	struct display_series displays[MAX_VBLANK_SERIES];
	size_t display_count;
	int64_t ignored_vblanks; /* likewise */
};

/* @b is zeroed. */
int boundaries_init(struct boundaries *b, struct watch *watch, struct error *err);
void boundaries_deinit(struct boundaries *b);
