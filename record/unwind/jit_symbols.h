/* The names that a JIT compiler lists in /tmp/perf-PID.map, one "START SIZE NAME" to a line. */
#pragma once

#include <sys/types.h>

#include "format/base/buffer.h"
#include "format/base/map.h"

/* Zeroed, it is empty. */
struct jit_symbols {
	struct map pages; /* from a page's number to the functions in it, newest first */
	uint64_t read_bytes;
	size_t memory_bytes;
};

void jit_symbols_deinit(struct jit_symbols *symbols);
/*
 * Opens the file below @root_fd, the process's root. @pid is the one that the process itself sees.
 * Returns -1 unless it is a regular file of @owner or root, and no link.
 */
int jit_symbols_open(int root_fd, pid_t pid, uid_t owner);
/* Reads the lines that were added since the last call. Past a limit it gives no more names. */
void jit_symbols_update(struct jit_symbols *symbols, int fd);
/* The newest name for @address, or NULL. It is untrusted text, and lives as long as @symbols. */
const char *jit_symbols_find(const struct jit_symbols *symbols, uint64_t address,
			     uint64_t *ret_start);
