/*
 * Inputs turn a file into records (format/log/record.h). They know nothing of jobs or tables.
 *
 * Whatever its format, an input yields definitions before they are needed, RECORD_START before the
 * first timed record, watermarks often enough to keep the merge small, and RECORD_END if it is
 * whole. A watermark never passes the start of a gap that is yet to be yielded. Damage is a
 * RECORD_GAP; an error means that nothing more can be had.
 */
#pragma once

#include <errno.h>

#include "format/log/reader.h"

/* A format whose reader needs the whole file at hand. A directory each, and a line in input.c. */
struct input_format {
	bool (*recognize)(struct bytes file);
	/* If set, a stricter test, so that in an archive a README does not rival the recording. */
	bool (*confirm)(struct bytes head);
	/* @file, usually a mapping, outlives the reader. */
	void *(*create)(struct bytes file, struct error *err);
	/* Returns 1, 0 at the end, or -1. @ret is valid until the next call. */
	int (*next)(void *reader, struct record *ret, struct error *err);
	void (*destroy)(void *reader);
	/* Called before next() if the file is a mapping, so that the reader may trim it. */
	void (*allow_trimming)(void *reader);
};

extern const struct input_format tracedat_input;
extern const struct input_format text_input;

struct input;

/* Recognises @path, or standard input for "-", by its content. */
struct input *input_open(const char *path, struct error *err);
/* Reads pieces of a log as if they were one file, opening each in turn. Borrows @paths. */
struct input *input_open_joined(const char *const *paths, size_t count, struct error *err);
void input_close(struct input *input);

static inline void input_close_guard(struct input **input)
{
	input_close(*input);
}

/* Sets the error for a file that a user named. Returns -1. */
static inline int input_cannot_open(const char *path, int errnum, struct error *err)
{
	error_format(err, errnum, "cannot open %s", path);
	return error_remedy(err, "check the %s", errnum == EACCES ? "permissions" : "path");
}

/* Whether @path is a regular file that begins as a log or a trace.dat does. */
bool input_is_recording(const char *path);
/* Whether @path is a log in a regular file, which can be read more than once. */
bool input_identify_log(const char *path, struct run_id *ret);
/* Reads all of such a log. */
int input_measure_log(const char *path, struct log_extent *ret, struct error *err);

/* The path, or "standard input". */
const char *input_name(const struct input *input);
/* A log's own id; for other formats, a hash of the content. */
struct run_id input_run_id(const struct input *input);
/* Bytes of a log that have been read; for other formats, bytes of events that have been yielded. */
uint64_t input_position(const struct input *input);
/* Whether that position counts the bytes of its files, and so ends at their size. */
bool input_position_is_in_file(const struct input *input);
/* Whether the first input_next() may print a warning. */
bool input_may_warn(const struct input *input);
/* As struct input_format's next(). */
int input_next(struct input *input, struct record *ret, struct error *err);
