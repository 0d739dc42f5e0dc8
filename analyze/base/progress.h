/*
 * One line on standard error that says how far long work has come. It appears only on a terminal,
 * and only after half a second. Any thread may count; the one that prints messages also draws.
 */
#pragma once

#include <stdatomic.h>

#include "format/base/util.h"

/* Zeroed, it shows nothing. */
struct progress {
	bool enabled;
	int64_t due_ns; /* of the next drawing */
	int width;	/* of what is on the terminal */
	const char *activity;
	_Atomic uint64_t done_size;
	_Atomic uint64_t total_size; /* 0 if unknown */
};

#define AUTO_PROGRESS AUTO(progress_erase)
#define PROGRESS_PERIOD_NS (100 * NS_PER_MS)

void progress_init(struct progress *p);
/* Counts from nothing again. */
void progress_begin(struct progress *p, const char *activity, uint64_t total_size);
/* Draws the line, if it is time to. */
void progress_update(struct progress *p);
/* Must precede any other output. The next update may bring the line back. */
void progress_erase(struct progress *p);
