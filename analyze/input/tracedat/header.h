/* All of a trace.dat but its ring pages. Text is borrowed from the file or from `sections`. */
#pragma once

#include "format/log/record.h"

enum tracedat_compression {
	TRACEDAT_PLAIN,
	TRACEDAT_ZSTD,
	TRACEDAT_ZLIB,
};

/* Where one CPU's pages lie in one instance. The file may end before they do. */
struct tracedat_ring {
	struct bytes instance;
	uint32_t instance_index;
	uint32_t cpu;
	struct bytes clock; /* empty if the instance names none */
	uint32_t page_size;
	enum tracedat_compression compression;
	uint64_t offset;
	uint64_t size;
};

/* A copy of tracefs's per_cpu/cpuN/stats. Missing lines are UNKNOWN. */
struct tracedat_stats {
	struct bytes instance;
	int64_t cpu;
	int64_t entries;
	int64_t overrun;
	int64_t dropped;
	int64_t read;
};

/* Nanoseconds are (ticks x multiplier >> shift) + offset_ns; a multiplier of 0 leaves ticks be. */
struct tracedat_timing {
	uint32_t multiplier;
	uint32_t shift;
	int64_t offset_ns; /* signed */
};

struct tracedat_header {
	struct bytes file;
	bool big_endian;
	uint32_t page_size;
	enum tracedat_compression compression;
	struct record_layout layout;
	struct tracedat_timing timing;
	struct bytes clock;
	struct bytes uname;
	struct bytes cmdlines;	    /* lines of "TID NAME" */
	struct bytes thread_groups; /* lines of "TID PID" */
	struct bytes kallsyms;	    /* these two are whole after tracedat_read_symbols() */
	struct bytes printk_formats;
	uint64_t kallsyms_offset; /* of their sections in version 7, or 0 */
	uint64_t printk_formats_offset;
	bool is_guest;	       /* the file has corrections towards a host's clock */
	bool index_incomplete; /* some instance's place in the file is lost */
	ARRAY(struct record_format) formats;
	ARRAY(struct tracedat_ring) rings;
	ARRAY(struct tracedat_stats) stats;
	ARRAY(struct buffer) sections; /* those that were compressed */
};

void tracedat_header_deinit(struct tracedat_header *h);

/* NULL if the file has none. */
const struct tracedat_stats *tracedat_header_stats(const struct tracedat_header *h,
						   const struct tracedat_ring *ring);
