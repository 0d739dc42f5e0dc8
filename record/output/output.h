/*
 * Where the log goes: a file, standard output, a FIFO or a device. A run that never starts must
 * leave earlier logs as they were, so a file takes its place only at output_commit().
 */
#pragma once

#include "format/base/bytes.h"
#include "record/system/user.h"

struct output;

/* What to do about something that already has the name. */
enum output_mode {
	OUTPUT_AS_TYPED, /* write to a pipe or a device; keep a file as FILE.old */
	OUTPUT_REPLACE,	 /* keep a file as FILE.old; fail with EEXIST for anything else */
	OUTPUT_NEW,	 /* fail with EEXIST */
};

/* Whether OUTPUT_AS_TYPED would write to what is at @path, rather than make a file. */
bool output_names_stream(const char *path);

/* A new file belongs to @owner, if that user is known. Borrows @path. */
struct output *output_create(const char *path, enum output_mode mode, const struct user *owner,
			     struct error *err);
/* Removes a file that was never committed. */
void output_destroy(struct output *output);

bool output_is_stdout(const struct output *output);
/* It is not a file of our making: it can be written once, and no other beside it. */
bool output_is_stream(const struct output *output);
int output_write(struct output *output, struct bytes data, struct error *err);
int output_sync(struct output *output, struct error *err);
/* Keeps an existing FILE as FILE.old, and gives the new log its name. */
int output_commit(struct output *output, struct error *err);
/* Some file systems report a failed write only here. */
int output_close(struct output *output, struct error *err);
