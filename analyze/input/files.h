/*
 * The files that a command reads: those that were named, and those that came out of archives.
 *
 * Everything that is unpacked goes into one unnamed temporary file, the store. So a list takes one
 * descriptor however many files it has, and nothing is left behind when the program is killed.
 */
#pragma once

#include "analyze/input/recognize.h"

struct input_file {
	char *name;	  /* for messages: the path, "standard input", or ARCHIVE/MEMBER */
	const char *path; /* borrowed; NULL if the file lies in the store */
	struct stretch stored;
	struct content *opened; /* a pipe whose head has been read, until an input takes it over */

	int64_t size;	       /* UNKNOWN unless the file can be read more than once */
	struct file_type type; /* FILE_OTHER for a pipe that has not been opened */
	struct wrapper_damage damage;
};

/* Zeroed, it is empty. */
struct input_files {
	ARRAY(struct input_file) list;
	bool has_store;
	int store_fd;
	uint64_t store_size;
};

void input_files_deinit(struct input_files *files);

/* Appends a file that is yet to be filled in, with a copy of @name. */
struct input_file *input_files_push(struct input_files *files, const char *name, struct error *err);
/* Removes the files from index @count on. Their bytes stay in the store. */
void input_files_truncate(struct input_files *files, size_t count);

struct input_files_mark {
	size_t count;
	uint64_t store_size;
};

static inline struct input_files_mark input_files_mark(const struct input_files *files)
{
	return (struct input_files_mark){ files->list.count, files->store_size };
}

/* Removes the files that were added since @mark, and their bytes. */
void input_files_rewind(struct input_files *files, struct input_files_mark mark);

/* Begins an empty stretch at the end of the store. */
int input_files_begin_stretch(struct input_files *files, struct stretch *ret, struct error *err);
/* Adds @data to @stretch, which is the last to have been begun. */
int input_files_append(struct input_files *files, struct stretch *stretch, struct bytes data,
		       struct error *err);
/* Gives the space of @stretch back to the file system. */
void input_files_release(struct input_files *files, struct stretch stretch);

/* Opens the bytes of @file as they are, wrapped or not. */
struct content *input_file_open(struct input_file *file, struct error *err);

/* Whether a folder or an archive passes over @name: it is hidden, or the recorder's FILE.old. */
bool input_is_side_file(const char *name);
