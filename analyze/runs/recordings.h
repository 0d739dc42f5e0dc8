/* Turns a command's files into recordings: it unpacks archives, and joins pieces. */
#pragma once

#include "analyze/base/progress.h"
#include "analyze/input/input.h"
#include "analyze/model/run.h"
#include "analyze/runs/folders.h"

/* One file, or the pieces of a log in order. It may also be a database. */
struct recording {
	ARRAY(struct input_file *) pieces;
};

/* Zeroed, it is empty. */
struct recordings {
	ARRAY(struct recording) list;
	struct input_files files;
};

/*
 * Recordings come in the order in which @paths first names them, and borrow from @paths. A log
 * that another one holds all of is left out, with a message. Pipes are not joined with anything.
 */
int recordings_init(struct recordings *r, const struct file_list *paths, struct error *err);
void recordings_deinit(struct recordings *r);

#define AUTO_RECORDINGS AUTO(recordings_deinit)

static inline struct input *recording_open(const struct recording *recording, struct error *err)
{
	return input_open(recording->pieces.items, recording->pieces.count, err);
}

/* The same, for the part of it that @window asks for. */
static inline struct input *recording_open_window(const struct recording *recording,
						  const struct time_window *window,
						  struct error *err)
{
	AUTO_INPUT struct input *input = recording_open(recording, err);

	return input && input_set_window(input, window, err) == 0 ? take_pointer(&input) : NULL;
}

/* The same, for an analysis with @options. */
static inline struct input *recording_open_for(const struct recording *recording,
					       const struct run_options *options, struct error *err)
{
	struct time_window window = options->window;

	window.has_frame_event = options->frames.event;
	return recording_open_window(recording, &window, err);
}

/* Of its first file. */
static inline const char *recording_name(const struct recording *recording)
{
	return recording->pieces.items[0]->name;
}

/* The path, if @recording is a database that SQLite can open; else NULL. */
const char *recording_database(const struct recording *recording);
/* Of its files together; UNKNOWN if it is a pipe. */
int64_t recording_size(const struct recording *recording);
/* Sets @progress to count the bytes of @r. */
void recordings_begin_progress(const struct recordings *r, struct progress *progress,
			       const char *activity);
