/* Reads one ring of a trace.dat page by page, passing over what is damaged. */
#pragma once

#include "analyze/input/mapping.h"
#include "analyze/input/tracedat/clock.h"
#include "analyze/input/tracedat/unpack.h"

/* What the readers of all rings share. */
struct tracedat_file {
	struct tracedat_header header;
	struct mapping mapping;
	ZSTD_DCtx *zstd;
	size_t held_size;   /* by all readers */
	uint64_t read_size; /* unpacked, over all passes */
};

/* A page whose events all lie within it, and none before the previous page's. */
struct tracedat_page {
	struct buffer data; /* without the unused end; empty if there is no page */
	int64_t first_ns;
	int64_t last_ns;
	int64_t lost;	   /* as in struct page_walker */
	bool after_damage; /* something was passed over just before this page, or before the end */
};

struct tracedat_pages {
	struct tracedat_file *file;
	const struct tracedat_ring *ring;
	struct cursor stored; /* what is left of the ring in the file */
	uint64_t chunks_left;
	struct buffer chunk;
	struct cursor plain; /* pages not yet looked at */
	bool cut_off;	     /* the file ends before the ring does */
	bool primed;
	size_t held_size;

	int64_t previous_ns; /* the last time in the page before `page`, or UNKNOWN */
	struct tracedat_page page;
	struct tracedat_page ahead[2];
};

void tracedat_pages_init(struct tracedat_pages *p, struct tracedat_file *file,
			 const struct tracedat_ring *ring);
void tracedat_pages_deinit(struct tracedat_pages *p);
/* Returns 1 with p->page, 0 at the end, or -1. */
int tracedat_pages_next(struct tracedat_pages *p, struct error *err);
