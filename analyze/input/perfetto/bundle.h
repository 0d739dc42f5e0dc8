/* A bundle: a run of one CPU's ftrace events, which this gives in time order. */
#pragma once

#include "analyze/input/perfetto/events.h"
#include "format/base/buffer.h"

#define BUNDLE_COLUMNS 13

struct pftrace_event {
	int64_t ts_ns;
	int64_t tid; /* of the thread that was running */
	struct text_event content;
};

/* Zeroed, it is ready to be opened. Its owner frees `names.items`. */
struct pftrace_bundle {
	uint64_t cpu;
	bool follows_loss;	   /* the kernel lost events just before it */
	bool has_error;		   /* Perfetto could not parse some of the kernel's data */
	bool is_damaged;	   /* events were skipped; final once all have been read */
	int64_t previous_end_ns;   /* of this CPU's previous bundle: 0 if none, or UNKNOWN */
	uint64_t clock;		   /* 0 for the boot clock */
	int64_t clock_ns, boot_ns; /* one instant on both clocks, or UNKNOWN */
	uint64_t long_count;	   /* events skipped for their size, over all bundles */

	struct cursor plain;
	struct bytes next_plain;
	struct cursor columns[BUNDLE_COLUMNS]; /* of compact scheduling, by field number */
	ARRAY(struct bytes) names;
	int64_t plain_ns, switch_ns, waking_ns; /* the next of each list; INT64_MAX at its end */
};

/* @b borrows from @message. The bundle's descriptors go to @kinds. */
int pftrace_bundle_open(struct pftrace_bundle *b, struct bytes message, struct pftrace_kinds *kinds,
			struct error *err);
/*
 * Returns 1, 0 at the end, or -1. @running_tid is the thread on the bundle's CPU, or UNKNOWN. It is
 * kept up to date, and the caller carries it from one bundle to the next.
 */
int pftrace_bundle_next(struct pftrace_bundle *b, struct pftrace_kinds *kinds, int64_t *running_tid,
			struct pftrace_event *ret, struct error *err);
