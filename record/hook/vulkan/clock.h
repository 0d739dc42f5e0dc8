/*
 * Puts a GPU's timestamps on CLOCK_MONOTONIC.
 *
 * Say a queue counts 36 bits of 10 ns, and the GPU's clock read 2^36 - 100 at 5,000 ns. A timestamp
 * of 400 is then 500 ticks later, modulo 2^36, which is at 10,000 ns. A calibration is always
 * earlier than the work that it is used for, so only rounding makes the difference negative.
 */
#pragma once

#include "record/hook/vulkan/objects.h"

struct gpu_clock {
	VkDevice device;
	PFN_vkGetCalibratedTimestampsEXT read;
	double tick_ns;
	uint64_t mask; /* a timestamp's valid bits */
};

/* One moment on both clocks. */
struct calibration {
	uint64_t ticks;
	int64_t ns; /* 0 before the first */
	int64_t error_ns;
};

/* Takes a new calibration if the old one is stale or poor. Returns false if there is none. */
bool clock_calibrate(const struct gpu_clock *clock, struct calibration *calibration,
		     int64_t now_ns);

/*
 * Converts the timestamps of work that was submitted at @submit_ns, after @calibration, and has
 * ended. Returns false if they are ambiguous or impossible. It calls the driver only if @may_call.
 */
bool clock_convert(const struct gpu_clock *clock, const struct calibration *calibration,
		   bool may_call, const uint64_t ticks[2], int64_t submit_ns, int64_t ret_ns[2]);
