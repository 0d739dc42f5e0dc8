/*
 * The executable mappings of each process, as of the event that is being handled. They come from
 * perf's records, and from /proc for a process that began unseen or whose records were lost.
 */
#pragma once

#include "record/stacks/images.h"
#include "record/unwind/jit_symbols.h"

struct mapping {
	uint64_t start, end, file_offset;
	struct mapped_file *file;
};

struct space {
	pid_t pid;
	ARRAY(struct mapping) mappings; /* in order, and none overlaps */
	bool complete;			/* if not, /proc is read before the next sample */
	int64_t gone_ns;		/* the process had ended by then; or 0 */
	uint64_t samples;
	struct jit_symbols jit;
	int jit_fd;
	int64_t jit_read_ns;
};

/* Zeroed but for the ids, it is empty. */
struct spaces {
	struct pid_space ids;
	struct map all; /* by pid */
	int64_t swept_ns;
};

void spaces_deinit(struct spaces *spaces);

/* Follows a mapping, a fork, an exec or a gap. */
int spaces_apply(struct spaces *spaces, const struct stack_event *event, struct error *err);
/* The mappings of @pid, as complete as they can be made. NULL without memory. */
struct space *spaces_find(struct spaces *spaces, pid_t pid, struct error *err);
/* Forgets the processes that have ended. Every event before @settled_ns has been handled. */
int spaces_sweep(struct spaces *spaces, int64_t settled_ns, struct error *err);

const struct mapping *space_mapping(const struct space *space, uint64_t address);
/* Where the process's first stack began, or 0. */
uint64_t space_stack_base(const struct spaces *spaces, const struct space *space);
/* What the process's JIT compiler called the code at @address, at @ts_ns or after; or NULL. */
const char *space_jit_name(const struct spaces *spaces, struct space *space, uint64_t address,
			   int64_t ts_ns);
