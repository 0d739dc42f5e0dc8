/* Sorts a command's inputs into recordings, joining the pieces of each. */
#pragma once

#include "analyze/base/progress.h"
#include "analyze/input/input.h"
#include "analyze/model/run.h"

/* One input, or pieces in order. The paths are borrowed. */
struct recording {
	string_list paths;
};

typedef ARRAY(struct recording) recording_list;

/*
 * Recordings come in the order in which @paths first names them. A log that another one holds all
 * of is left out, with a message. Pipes, and whatever is not a log, each stand alone.
 */
int recordings_init(recording_list *list, const string_list *paths, struct error *err);
void recordings_deinit(recording_list *list);

#define AUTO_RECORDINGS AUTO(recordings_deinit)

static inline struct input *recording_open(const struct recording *recording, struct error *err)
{
	return input_open_joined(recording->paths.items, recording->paths.count, err);
}

/* Of its files together; UNKNOWN unless all are regular. */
int64_t recording_size(const struct recording *recording);
/* Sets @progress to count the bytes of @list. */
void recordings_begin_progress(const recording_list *list, struct progress *progress,
			       const char *activity);

struct command;

/* For a @command that takes one run: refuses @paths unless they are one recording. */
int recordings_init_one(recording_list *list, const struct command *command,
			const string_list *paths, struct error *err);
