/*
 * One CPU's ring buffer: copies its pages into the log, and accounts for its losses.
 *
 * When the kernel overwrites unread events it marks the next page, and adds their number if the
 * page has room. The analyzer counts those. The CPU's `stats` file has the totals, and whatever
 * it shows beyond the pages' counts becomes a RECORD_GAP, so that each loss is counted once.
 */
#pragma once

#include "record/source.h"
#include "record/trace/instance.h"
#include "record/trace/tasks.h"
#include "record/trace/watch.h"

/* Each has a stream in our instance, and may have one at the top level. */
#define TRACE_MAX_CPUS (RECORD_MAX_STREAMS / 2)

/* Pages read with one system call. */
#define TRACE_BATCH_PAGES 16

/* What all rings share. */
struct trace_reader {
	const struct source_host *host;
	struct trace_instance instance;
	struct trace_tasks *tasks;
	struct trace_watch watch;
	char *pages;	    /* holds a batch of any ring's */
	int64_t settled_ns; /* nothing earlier may be written */
};

struct trace_ring {
	const struct trace_instance *instance; /* the reader's, or the top level */
	uint32_t cpu;
	uint32_t stream;
	int fd;
	int64_t read_ns;    /* every event before this has been read */
	uint64_t overruns;  /* accounted for so far, in pages and gaps */
	uint64_t drops;	    /* likewise; the kernel never marks these in pages */
	bool check_stats;   /* there may be losses that are not accounted for */
	int64_t suspect_ns; /* and they came after this */
};

struct trace_ring_pass {
	size_t pages;
	bool caught_up;
};

/* Returns 1 after writing the stream's definition; 0 if the CPU has no buffer; or -1. */
int trace_ring_init(struct trace_ring *ring, struct trace_reader *reader,
		    const struct trace_instance *instance, uint32_t cpu, struct error *err);
void trace_ring_deinit(struct trace_ring *ring);

/* Copies a bounded number of pages, aiming for every event before @until_ns. */
int trace_ring_drain(struct trace_ring *ring, struct trace_reader *reader, int64_t until_ns,
		     struct trace_ring_pass *ret, struct error *err);
/* With tracing off: copies all that is left, and closes the account of losses. */
int trace_ring_finish(struct trace_ring *ring, struct trace_reader *reader, struct error *err);
