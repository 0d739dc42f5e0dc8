/* Takes off what people wrap a recording in: gzip, zstd, zip and UTF-16. */
#pragma once

#include "format/base/bytes.h"
#include "format/base/error.h"

/* What carries over from one layer to the next. Zeroed but for is_input, it is ready. */
struct unwrapping {
	/* Picks the recording out of an archive, by each file's first bytes. */
	bool (*is_input)(struct bytes head);
	unsigned layers;
	uint64_t size_limit;
	const char *damage; /* what was first found wrong, or NULL */
	bool altered;	    /* not only is the end missing: any byte may be wrong */
};

/* Whether a file that begins with @head is wrapped. A log, though made of zstd frames, is not. */
bool unwrap_recognize(struct bytes head);
/* Takes one layer off @file. Returns a temporary file, at its start, with what was saved; or -1. */
int unwrap(struct unwrapping *u, struct bytes file, struct error *err);
