/*
 * Whether a frame was late, and why, depends on the whole run: on the display in use, its period,
 * and the process's usual frame. So frames wait in a temporary file, and are judged at the end.
 */
#pragma once

#include <stdio.h>

#include "analyze/trackers/frames/frame.h"

struct display_series {
	int64_t crtc;
	int64_t vblanks;
	struct span seen; /* from its first vblank to its last */
	struct distribution periods;
};

struct diagnosis {
	struct run *run;
	struct distribution_pool pool;
	struct display_series displays[MAX_SERIES];
	size_t display_count;
	int64_t ignored_vblanks;    /* of the displays after the first MAX_SERIES */
	ARRAY(struct frame) frames; /* the latest; the rest are in the file */
	FILE *file;
	struct map groups;
};

void diagnosis_init(struct diagnosis *v, struct run *run);
void diagnosis_deinit(struct diagnosis *v);

/* For struct sweep. */
int diagnosis_add(void *diagnosis, const struct frame *frame, struct error *err);
int diagnosis_finish(struct diagnosis *v, struct error *err);
