/*
 * The run's clock is the host's CLOCK_MONOTONIC, which the kernel puts on trace and perf records.
 * In a time namespace, clock_gettime() and absolute timeouts differ from that by an offset.
 */
#pragma once

#include <time.h>

#include "format/base/util.h"

#define NEVER INT64_MAX

static inline int64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* How far our CLOCK_MONOTONIC is ahead of the host's. It is signed. */
int64_t clock_offset_ns(void);
/* clock_now_ns() for a child that was forked after the parent first read the clock. */
int64_t clock_now_in_child_ns(void);
/* An absolute timeout on CLOCK_MONOTONIC, for calls such as pthread_cond_timedwait(). */
struct timespec clock_deadline(int64_t timeout_ns);

static inline int64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC) - clock_offset_ns();
}
