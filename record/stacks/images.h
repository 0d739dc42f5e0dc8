/*
 * The files of code that processes have mapped. One image serves every process that maps a file.
 * It is loaded when a stack first passes through it, and dropped again if memory runs short.
 */
#pragma once

#include "format/base/map.h"
#include "record/stacks/event.h"
#include "record/system/pid_space.h"
#include "record/unwind/module.h"

/* Where the log describes something: in the piece @piece, from @ts_ns on. Zeroed, nowhere. */
struct described {
	uint64_t piece;
	int64_t ts_ns;
};

struct image {
	int64_t id; /* the log's */
	bool is_kernel;
	char *path;
	struct module *module; /* NULL if the file is gone, unreadable or not ELF */
	struct described described;
	uint64_t key;
	int64_t used_ns;
};

/* A file as one process mapped it. Its forks share this. */
struct mapped_file {
	unsigned holders;
	uint32_t major, minor;
	uint64_t inode;	   /* 0 for memory without a file */
	int64_t mapped_ns; /* or when it was found in /proc */
	struct image *image;
	uint64_t generation; /* @image is valid while this equals the images' */
	char path[];
};

/* Zeroed but for the first two, it is empty. */
struct images {
	struct unwind_library *library;
	struct pid_space ids;

	struct map all; /* by key */
	size_t memory_bytes;
	int64_t next_id;
	uint64_t generation;
	uint64_t unreadable; /* how many files could not be opened, and the first of them */
	char first_unreadable[256];
};

void images_deinit(struct images *images);

/* The image of @file, which process @pid has mapped from @start to @end. NULL without memory. */
struct image *images_find(struct images *images, struct mapped_file *file, pid_t pid,
			  uint64_t start, uint64_t end, struct error *err);
/* An image of code that has no file, such as "[kernel]". */
struct image *images_named(struct images *images, const char *name, bool is_kernel,
			   struct error *err);
/* If they take too much memory, destroys those that were used longest ago. */
int images_trim(struct images *images, struct error *err);
