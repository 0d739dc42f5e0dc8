/* What perf's rings say about stacks, decoded. Every ring has the same layout of records. */
#pragma once

#include <sys/types.h>

#include "record/perf/ring.h"

#define STACK_SAMPLE_TYPE                                                                  \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | \
	 PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)
/* A sample is at most this much longer than its copy of the stack. */
#define STACK_SAMPLE_OVERHEAD 2048
#define STACK_MAX_REGISTERS 64

enum stack_event_type {
	STACK_IGNORED,
	STACK_SAMPLE,
	STACK_MAPPING, /* of executable memory */
	STACK_FORK,    /* of a process, not of a thread */
	STACK_EXEC,
	STACK_GAP,
	/* The reader acts on the rest, and does not pass them on. */
	STACK_SLEEP,
	STACK_PREEMPTION,
	STACK_SWITCH_IN,
	STACK_LOST,
	STACK_THROTTLE,
};

struct stack_sample {
	uint64_t weight;
	uint64_t abi;
	bool blocked;
	bool in_kernel;
	struct bytes kernel_calls; /* 8 bytes each, the innermost first, among perf's markers */
	struct bytes registers;
	struct bytes stack;
};

struct stack_mapping {
	uint64_t start, end, file_offset;
	uint32_t major, minor;
	uint64_t inode;
	struct bytes path;
};

struct stack_gap {
	int64_t cpu;
	int64_t to_ns;
	int64_t lost;
	const char *reason; /* a constant */
	bool mappings_lost;
};

struct stack_event {
	enum stack_event_type type;
	pid_t pid, tid;
	int64_t ts_ns;
	union {
		struct stack_sample sample;
		struct stack_mapping mapping;
		struct stack_gap gap;
		pid_t parent;
		int64_t lost;
	};
};

/* @ret borrows from @record. One that is malformed, or of no use here, is STACK_IGNORED. */
void stack_event_decode(const struct perf_record *record, struct stack_event *ret);

/* Gives @sample these two registers, and 0 for the others. It borrows @storage. */
void stack_sample_set_registers(struct stack_sample *sample, uint64_t sp, uint64_t pc,
				uint64_t storage[STACK_MAX_REGISTERS]);
/* If the copy of the stack reaches @base, where that stack began, drops what lies beyond. */
void stack_sample_trim(struct stack_sample *sample, uint64_t base);

/* Appends @event and all that it borrows to @queue. */
void stack_event_push(struct buffer *queue, const struct stack_event *event);
/* Takes the event at *@position, and moves past it. @ret borrows from @queue. False at the end. */
bool stack_event_pop(const struct buffer *queue, size_t *position, struct stack_event *ret);
