/* What metadata.c and the two versions of a trace.dat share while its metadata is parsed. */
#pragma once

#include "analyze/input/tracedat/header.h"
#include "format/base/cursor.h"

/* A section has the id of the option that points to it. */
enum option_id {
	OPTION_DONE = 0,
	OPTION_DATE = 1,
	OPTION_CPUSTAT = 2,
	OPTION_BUFFER = 3,
	OPTION_TRACECLOCK = 4,
	OPTION_UNAME = 5,
	OPTION_OFFSET = 7,
	OPTION_CPUCOUNT = 8,
	OPTION_TIME_SHIFT = 12,
	OPTION_TSC2NSEC = 14,
	OPTION_HEADER_INFO = 16,
	OPTION_FTRACE_EVENTS = 17,
	OPTION_EVENT_FORMATS = 18,
	OPTION_KALLSYMS = 19,
	OPTION_PRINTK = 20,
	OPTION_CMDLINES = 21,
	OPTION_BUFFER_TEXT = 22,
};

struct parser {
	struct tracedat_header *h;
	struct error *err;
	bool is_v7;
	uint64_t cpu_count;	     /* version 6 only */
	bool has_clock_option;	     /* in version 6, a clock then follows each table of CPUs */
	struct bytes stats_instance; /* whose statistics come next */
	uint64_t unpacked_size;	     /* of all sections */
	uint32_t instance_count;
	uint32_t sections_seen; /* a bit for each id */
};

static inline bool cursor_at(const struct tracedat_header *h, uint64_t offset, struct cursor *ret)
{
	struct bytes skipped;

	*ret = cursor_of(h->file, h->big_endian);
	return cursor_bytes(ret, offset, &skipped);
}

/* Bytes that follow their own count, which is @width bytes wide. */
static inline bool read_sized(struct cursor *c, size_t width, struct bytes *ret)
{
	uint64_t size;

	return cursor_uint(c, width, &size) && cursor_bytes(c, size, ret);
}

/* Sets the error for damage in @part. Returns -1. */
int tracedat_broken(struct parser *p, const char *part);
int tracedat_refuse_latency_trace(struct parser *p);
/* Moves past the string @tag if it comes next. */
bool tracedat_read_tag(struct cursor *c, const char *tag);
bool tracedat_read_page_size(struct cursor *c, uint32_t *ret);
/* "mono" from "local [mono] boot", or from "mono". */
struct bytes tracedat_selected_clock(struct bytes data);
int tracedat_parse_header_info(struct parser *p, struct cursor *c);
int tracedat_parse_system(struct parser *p, struct cursor *c, struct bytes system);
int tracedat_parse_systems(struct parser *p, struct cursor *c);
/* Reads @count places, each of which starts with a CPU number in version 7. */
int tracedat_parse_rings(struct parser *p, struct cursor *c, uint64_t count,
			 struct tracedat_ring ring);
/* The options that both versions share, other than instances. */
int tracedat_parse_option(struct parser *p, uint64_t id, struct bytes data);

/* Each goes on from just after the page size. */
int tracedat_parse_v6(struct parser *p, struct cursor *c);
int tracedat_parse_v7(struct parser *p, struct cursor *c);
