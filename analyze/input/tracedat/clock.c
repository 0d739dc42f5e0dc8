/* Gives the times that `trace-cmd report` prints, and refuses clocks that have no known rate. */
#include "analyze/input/tracedat/clock.h"

int tracedat_clock_check(struct tracedat_header *h, struct error *err)
{
	static const char *const nanosecond_clocks[] = {
		"local", "global", "perf", "mono", "mono_raw", "boot", "tai",
	};
	struct bytes clock = { 0 };

	for (size_t i = 0; i < h->rings.count; i++) {
		struct bytes own = h->rings.items[i].clock;

		if (own.size && clock.size && !bytes_equal(own, clock))
			return error_set(err,
					 "the instances in this trace.dat use different clocks; "
					 "record again with -C mono for each");
		if (own.size)
			clock = own;
	}
	if (clock.size)
		h->clock = clock;
	if (h->clock.size == 0 || h->timing.multiplier)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(nanosecond_clocks); i++) {
		if (bytes_is(h->clock, nanosecond_clocks[i]))
			return 0;
	}
	return error_set(err,
			 "the clock of this trace.dat, \"%.*s\", does not count nanoseconds; "
			 "record again with trace-cmd record -C mono",
			 (int)MIN(h->clock.size, 16), h->clock.data);
}

int64_t tracedat_time(const struct tracedat_timing *timing, int64_t ticks)
{
	uint64_t scaled = (uint64_t)ticks;
	int64_t ns;

	if (timing->multiplier) {
		uint64_t low = (scaled & UINT32_MAX) * timing->multiplier >> timing->shift;
		uint64_t high = (scaled >> 32) * timing->multiplier;

		if (__builtin_mul_overflow(high, UINT64_C(1) << (32 - timing->shift), &high) ||
		    __builtin_add_overflow(high, low, &scaled))
			return UNKNOWN;
	}
	if (__builtin_add_overflow(scaled, timing->offset_ns, &ns) || ns < 0 || ns > RECORD_MAX_NS)
		return UNKNOWN;
	return ns;
}
