/*
 * The files of one recording: a single log, a flight recorder's dumps, or rotated pieces. It names
 * them, opens one at a time, syncs it, and deletes the oldest pieces to stay within the disk limit.
 */
#pragma once

#include "format/log/block.h"
#include "record/options.h"
#include "record/system/user.h"

int run_id_draw(struct run_id *ret, struct error *err);

struct log_files;

/* Opens the first file, so that a bad name shows at once. A flight recorder only tries it. */
struct log_files *log_files_create(const struct options *options, const struct user *owner,
				   struct error *err);
void log_files_destroy(struct log_files *files);

/* These two may be called from any thread. */
bool log_files_is_stdout(const struct log_files *files);
bool log_files_is_stream(const struct log_files *files);

/* The recording has begun: the first file takes its place. */
int log_files_commit(struct log_files *files, struct error *err);
/* Opens the next file if none is open. */
int log_files_write(struct log_files *files, struct block_header header, struct bytes block,
		    struct error *err);
int log_files_sync(struct log_files *files, struct error *err);
int log_files_close(struct log_files *files, struct error *err);
/* For messages: the latest file, and the bytes written to all. */
const char *log_files_name(const struct log_files *files);
uint64_t log_files_size(const struct log_files *files);
