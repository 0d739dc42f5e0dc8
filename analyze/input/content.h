/*
 * The bytes of one file, pipe or stretch of a file. Its first bytes are read into `head`, to
 * recognise it. After that it is either read as a stream or mapped whole, from its start.
 */
#pragma once

#include <errno.h>

#include "analyze/input/mapping.h"
#include "format/base/buffer.h"

/* A part of a file. It starts at a multiple of the page size, so that it can be mapped. */
struct stretch {
	int fd;
	uint64_t start;
	uint64_t size;
};

struct content {
	int fd;
	bool is_stretch;
	uint64_t start, position, end; /* offsets in the file */
	struct buffer head;
	size_t head_used; /* by content_read() */
	struct mapping mapping;
};

/* Opens @path, or standard input for "-". */
struct content *content_open(const char *path, struct error *err);
/* Takes a descriptor of its own, so the stretch's may be closed. */
struct content *content_open_stretch(struct stretch stretch, struct error *err);
void content_close(struct content *c);

static inline void content_guard(struct content **c)
{
	content_close(*c);
}

#define AUTO_CONTENT AUTO(content_guard)

/* Returns how many bytes the head grew by, which is 0 at the end, or -1. */
ssize_t content_extend_head(struct content *c, struct error *err);
/* Gives the next bytes, without waiting for more than are there. */
ssize_t content_read(struct content *c, void *data, size_t size, struct error *err);
/* Puts all the bytes in `mapping`. */
int content_map(struct content *c, struct error *err);

/* How messages name @path. */
static inline const char *path_for_messages(const char *path)
{
	return strcmp(path, "-") == 0 ? "standard input" : path;
}

/* The size of a regular file, which can be read more than once; UNKNOWN for any other path. */
int64_t path_regular_size(const char *path);

/* Sets the error for a file that a user named. Returns -1. */
static inline int path_cannot_open(const char *path, int errnum, struct error *err)
{
	error_format(err, errnum, "cannot open %s", path);
	return error_remedy(err, "check the %s", errnum == EACCES ? "permissions" : "path");
}
