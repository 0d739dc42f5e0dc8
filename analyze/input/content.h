/* The bytes of one file or pipe, with its wrappers taken off: as a stream, or mapped whole. */
#pragma once

#include "analyze/input/mapping.h"
#include "analyze/input/unwrap.h"
#include "format/base/buffer.h"

#define MAGIC_SIZE 16

struct content {
	char *name;
	int fd;
	struct buffer head; /* what was read to recognise it */
	size_t head_used;
	bool was_wrapped;
	struct unwrapping unwrapping;
	struct mapping mapping;
};

/* Opens @path, or standard input for "-". @c needs content_deinit() even after a failure. */
int content_init(struct content *c, const char *path, struct error *err);
void content_deinit(struct content *c);

/*
 * Takes off every wrapper, and reads MAGIC_SIZE bytes or more into the head, or all there are.
 * @is_input chooses among the members of an archive.
 */
int content_reach(struct content *c, bool (*is_input)(struct bytes head), struct error *err);
/* Returns how many bytes the head grew by, or -1. */
ssize_t content_extend_head(struct content *c, struct error *err);

/* Gives the bytes from the first on, without waiting for more than are there. */
ssize_t content_read(struct content *c, void *data, size_t size, struct error *err);
/* Instead, puts all of them in `mapping`. */
int content_map(struct content *c, struct error *err);
