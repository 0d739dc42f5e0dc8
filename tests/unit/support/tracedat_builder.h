/* Writes small trace.dat files in memory, following trace-cmd.dat.v6(5) and v7(5). */
#pragma once

#include "format/base/buffer.h"

#define DAT_PAGE_SIZE 256
#define DAT_EVENTS_PER_PAGE 10
#define DAT_EVENT_ID 300 /* test:tick; test:unused is described too, but never occurs */
#define DAT_STEP 1000	 /* between a ring's events */

struct dat_ring {
	unsigned pages;
	uint64_t first;
	unsigned marked_page; /* with `lost` */
	int64_t lost;	      /* 0, a count, or UNKNOWN */
};

struct dat_option {
	uint16_t id;
	struct bytes data;
};

struct dat_spec {
	int version;
	const char *compression; /* version 7: "none", "zlib" or "zstd"; a chunk is one page */
	bool big_endian;
	size_t long_size;
	const char *clock;
	struct dat_ring rings[2][2]; /* of the top instance and of "gpu", by CPU */
	struct dat_option options[4];
	size_t ring_offset[2][2]; /* set by dat_build() */
};

/* Threads are 7 "a b" and 9 "main". */
void dat_build(struct dat_spec *spec, struct buffer *ret);
