#include "record/hook/vulkan/clock.h"

#include "record/hook/transport.h"

/* Two clocks that differ by 100 ppm drift 5 microseconds apart in this time. */
#define CALIBRATION_LIFE_NS (50 * NS_PER_MS)
#define GOOD_ERROR_NS (25 * NS_PER_US)
#define CALIBRATION_TRIES 3
/* NTP slews CLOCK_MONOTONIC by up to 500 ppm. A greater change of rate is a stopped clock. */
#define MAX_DRIFT 0.001
#define SLACK_NS (100 * NS_PER_US)

/*
 * Reads the GPU's clock between two readings of ours. That works whichever of the host's clocks the
 * driver offers, and shows when the thread was preempted.
 */
static bool read_both(const struct gpu_clock *clock, struct calibration *ret)
{
	const VkCalibratedTimestampInfoEXT info = {
		.sType = VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT,
		.timeDomain = VK_TIME_DOMAIN_DEVICE_EXT,
	};
	struct calibration best = { .error_ns = INT64_MAX };

	for (int i = 0; i < CALIBRATION_TRIES && best.error_ns > GOOD_ERROR_NS; i++) {
		uint64_t ticks, deviation;
		int64_t before_ns = hook_now_ns();

		if (clock->read(clock->device, 1, &info, &ticks, &deviation) != VK_SUCCESS)
			return false;

		int64_t error_ns = (hook_now_ns() - before_ns) / 2;

		if (error_ns < best.error_ns)
			best = (struct calibration){ ticks, before_ns + error_ns, error_ns };
	}
	*ret = best;
	return true;
}

bool clock_calibrate(const struct gpu_clock *clock, struct calibration *calibration, int64_t now_ns)
{
	/* A driver may always be slow to read the clock, so even a poor one is kept for a while. */
	int64_t life_ns = CALIBRATION_LIFE_NS / (calibration->error_ns > GOOD_ERROR_NS ? 10 : 1);

	return (calibration->ns && now_ns - calibration->ns < life_ns) ||
	       read_both(clock, calibration);
}

static double ticks_between(const struct gpu_clock *clock, uint64_t from, uint64_t to)
{
	return (double)((to - from) & clock->mask);
}

/* The length of a tick since @since, by a second calibration. */
static double measure_tick(const struct gpu_clock *clock, const struct calibration *since)
{
	struct calibration now;

	if (!read_both(clock, &now) || now.ticks == since->ticks)
		return clock->tick_ns;

	double tick_ns =
		(double)(now.ns - since->ns) / ticks_between(clock, since->ticks, now.ticks);
	double drift = tick_ns / clock->tick_ns - 1;

	return drift > -MAX_DRIFT && drift < MAX_DRIFT ? tick_ns : clock->tick_ns;
}

bool clock_convert(const struct gpu_clock *clock, const struct calibration *calibration,
		   bool may_call, const uint64_t ticks[2], int64_t submit_ns, int64_t ret_ns[2])
{
	int64_t now_ns = hook_now_ns(), age_ns = now_ns - calibration->ns;
	int64_t slack_ns = SLACK_NS + calibration->error_ns + (int64_t)((double)age_ns * MAX_DRIFT);
	double tick_ns = clock->tick_ns, latest_ns = (double)(age_ns + slack_ns);
	uint64_t margin = (uint64_t)(SLACK_NS / tick_ns);
	double to_start =
		ticks_between(clock, calibration->ticks - margin, ticks[0]) - (double)margin;
	double to_done = to_start + ticks_between(clock, ticks[0], ticks[1]);

	/* The counter may have wrapped any number of times, or the work ends in the future. */
	if (latest_ns + SLACK_NS >= (double)clock->mask * tick_ns || to_done * tick_ns > latest_ns)
		return false;
	if (may_call && to_done * tick_ns > (double)(2 * CALIBRATION_LIFE_NS))
		tick_ns = measure_tick(clock, calibration);

	int64_t start_ns = calibration->ns + (int64_t)(to_start * tick_ns);
	int64_t elapsed_ns = MIN((int64_t)((to_done - to_start) * tick_ns), now_ns - submit_ns);

	if (start_ns < submit_ns - slack_ns)
		return false;
	/* Within the calibration's error, the work is moved to where it can have been. */
	ret_ns[0] = MIN(MAX(start_ns, submit_ns), now_ns - elapsed_ns);
	ret_ns[1] = ret_ns[0] + elapsed_ns;
	return true;
}
