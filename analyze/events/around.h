/* Finds when a job or a frame was, by analyzing its input until it has ended. */
#pragma once

#include "analyze/input/input.h"
#include "analyze/model/run.h"

/*
 * @table is TABLE_GPU_JOBS or TABLE_FRAMES, and @id is the row's job_id or frame_id. A job without
 * an end lasts until FOR_EVER. An id that the run lacks is an error.
 */
int events_find_time(struct input *input, const struct run_options *options, enum table_id table,
		     int64_t id, struct span *ret, struct error *err);
