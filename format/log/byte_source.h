/* A stream of bytes that a reader pulls from: a file, a pipe, or memory in a test. */
#pragma once

#include "format/base/error.h"

/* read() returns a count that may be short, 0 at the end, or -1. */
struct byte_source {
	ssize_t (*read)(void *context, void *data, size_t size, struct error *err);
	void *context;
};
