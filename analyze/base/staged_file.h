/*
 * An output file that appears whole or not at all: it is written beside its place and renamed.
 * "-" is standard output, and a device or a pipe is written directly. Zeroed, it is closed.
 */
#pragma once

#include <stdio.h>

#include "format/base/file.h"

struct staged_file {
	FILE *stream;
	char *path;
	char *temporary_path; /* NULL when writing directly */
	bool unnamed;	      /* it gets that path only when committed */
};

#define AUTO_STAGED_FILE AUTO(staged_file_deinit)

int staged_file_init(struct staged_file *file, const char *path, struct error *err);
/* Discards what was not committed. */
void staged_file_deinit(struct staged_file *file);

/* Reports any failed write so far. */
int staged_file_flush(struct staged_file *file, struct error *err);
int staged_file_commit(struct staged_file *file, struct error *err);

/* As `mkdir -p`. */
int directory_create(const char *path, struct error *err);

/* Sets the error for any output that failed with @errnum. Returns -1. */
int output_cannot_write(const char *path, int errnum, struct error *err);
/* Whether two outputs would be one file, which need not exist yet. */
bool output_same_place(const char *a, const char *b);
