/* From when on a capture made by another tool holds every CPU's events. coverage.c has the rule. */
#pragma once

#include "format/log/record.h"

enum coverage_evidence {
	COVERAGE_NO_EVIDENCE,
	COVERAGE_WHOLE,	  /* the capture accounts for every event of this CPU */
	COVERAGE_WRAPPED, /* it says that events were lost before this CPU's first */
};

/* One CPU's ring buffer. Zeroed, it has no events. */
struct coverage_cpu {
	int64_t cpu;
	uint32_t instance; /* the rings of one instance have one size */
	enum coverage_evidence evidence;
	uint64_t events;
	uint64_t size; /* of the events, in any unit that grows with their bytes */
	int64_t first_ns;
	int64_t last_ns;
	int64_t longest_silence_ns;
	bool late; /* set by coverage_decide() */
};

struct coverage {
	int64_t first_ns; /* these three are 0 if there is no event */
	int64_t start_ns; /* for RECORD_START */
	int64_t last_ns;
};

/* Takes a CPU's events in time order. */
static inline void coverage_add(struct coverage_cpu *cpu, int64_t ts_ns, size_t size)
{
	if (cpu->events++ == 0)
		cpu->first_ns = ts_ns;
	else
		cpu->longest_silence_ns = MAX(cpu->longest_silence_ns, ts_ns - cpu->last_ns);
	cpu->last_ns = ts_ns;
	cpu->size += size;
}

struct coverage coverage_decide(struct coverage_cpu *cpus, size_t count);
/* The GAP_SOURCE_START gap of a late CPU. */
struct record coverage_gap(const struct coverage *coverage, const struct coverage_cpu *cpu);
