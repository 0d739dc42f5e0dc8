/* Puts the rows of frame_path. */
#pragma once

#include "analyze/trackers/frames/cause.h"

struct frame_steps {
	const struct frame *frame;
	int64_t frame_id;
	const struct path *path;
	const struct profile *profile; /* NULL unless its steps can have grown */
	const struct usual_path *usual;
	const struct verdict *verdict;
};

int steps_put(struct archive *archive, const struct frame_steps *steps, struct error *err);
