/* Keeps a mapped file from piling up in resident memory as it is read. */
#pragma once

#include <sys/mman.h>

#include "format/base/bytes.h"

#define MAPPING_TRIM_SIZE (2 << 20)

struct mapping {
	struct bytes file;
	bool may_trim; /* only a read-only mapping of a file gets dropped pages back */
	size_t touched_size;
};

/* Notes that @size more bytes were read, and now and then drops every resident page. */
static inline void mapping_touch(struct mapping *m, size_t size)
{
	m->touched_size += size;
	if (m->touched_size < MAPPING_TRIM_SIZE)
		return;
	m->touched_size = 0;
	if (m->may_trim)
		madvise((void *)m->file.data, m->file.size, MADV_DONTNEED);
}
