/* Whole reads and writes that survive short transfers and signals. */
#pragma once

#include "format/base/buffer.h"

/* Reads until @size bytes or the end. Returns the count, or -1 with errno set. */
ssize_t file_read_fully(int fd, void *data, size_t size);
/* Returns 0, or -1 with errno set. */
int file_write_fully(int fd, const void *data, size_t size);
/* Replaces the contents of @ret with the file's. @dir is as for openat(). */
int file_load(int dir, const char *path, size_t max_size, struct buffer *ret, struct error *err);
/* Writes @text to a setting in /sys, by system calls alone. Returns 0, or -1 with errno set. */
int file_set(int dir, const char *path, const char *text);
/* An unnamed file under $TMPDIR or /tmp, open for reading and writing, or -1. */
int file_create_temporary(struct error *err);
/* The directory that holds @path, for the caller to free; NULL without memory. */
char *directory_of(const char *path);
