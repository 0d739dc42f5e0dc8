/* Text files that the build puts inside the program, by their path in the source tree. */
#pragma once

#include <stddef.h>

struct embedded_file {
	const char *path;
	const char *text;
};

/* Sorted by path, and ended by an entry whose path is NULL. */
extern const struct embedded_file embedded_files[];

/* NULL if there is no such file. */
const char *embedded_text(const char *path);
