/*
 * Tells how late a thread can be for the event that ended its wait. If it slept exactly once, the
 * event woke it, and all that it can be late by is its wait for a CPU. If it did not sleep, the
 * event came earlier; if it slept again, it may have been frozen. This makes only system calls.
 */
#pragma once

#include "format/base/util.h"

struct nap {
	int64_t waited_ns;
	long sleeps;
};

/* Call this just before the wait. */
struct nap nap_begin(void);
/* Call this just after reading the clock. UNKNOWN unless the thread slept exactly once. */
int64_t nap_lateness_ns(struct nap nap);
