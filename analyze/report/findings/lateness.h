/* The words for why a frame was late, which the report, its page and `explain` share. */
#pragma once

#include <jansson.h>

#include "format/base/buffer.h"

/* As in the columns of `frames`. Any of these may be NULL. */
struct lateness {
	const char *cause;
	const char *culprit;
	const char *reason;
	const char *thread;
	const char *function;
};

/* From a row of `frames` or `frame_causes`, whose strings it borrows. */
struct lateness lateness_of(const json_t *row);
bool lateness_is_unknown(const struct lateness *lateness);

/* Appends the words that complete "the frame was late ...". */
void lateness_phrase(struct buffer *out, const struct lateness *lateness);
/* Appends "thread T of P", or as much of that as is known and says something. */
void lateness_name_thread(struct buffer *out, const char *thread, const char *process);
/* The words that complete "it was ...", or NULL if @reason adds nothing to a thread's state. */
const char *lateness_activity(const char *reason);

/*
 * A sentence on what to record next time, for a frame whose cause is unknown or vague, or NULL.
 * It goes by the rights of the user who recorded the run of @report.
 */
const char *lateness_remedy(const json_t *report, const struct lateness *lateness);
/* The same for a run without stacks. */
const char *lateness_stacks_remedy(const json_t *report);
