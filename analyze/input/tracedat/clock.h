/* The clock of a trace.dat, and its conversion to nanoseconds. */
#pragma once

#include "analyze/input/tracedat/header.h"

/* Settles h->clock, which all rings must share and which counts nanoseconds or has a rate. */
int tracedat_clock_check(struct tracedat_header *h, struct error *err);
/* A page's time in nanoseconds, or UNKNOWN if that is out of range. */
int64_t tracedat_time(const struct tracedat_timing *timing, int64_t ticks);
