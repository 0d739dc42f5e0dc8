/* amdgpu's binary table, the file gpu_metrics. Nothing here touches a file. */
#pragma once

#include "format/base/bytes.h"

/* The largest table is under 4 KiB. One that outgrew this would be reported as damaged. */
#define GPU_METRICS_MAX_SIZE 8192
#define GPU_METRICS_COUNTERS 7

enum gpu_metric {
	METRIC_BUSY,
	METRIC_CLOCK,
	METRIC_CLOCK_LIMIT,
	METRIC_MEMORY_CLOCK,
	METRIC_POWER,
	METRIC_POWER_CPU,
	METRIC_POWER_SOC,
	METRIC_POWER_GFX,
	METRIC_EDGE,
	METRIC_JUNCTION,
	METRIC_THROTTLED, /* this and the next four are 0 or 100 */
	METRIC_THROTTLED_POWER,
	METRIC_THROTTLED_CURRENT,
	METRIC_THROTTLED_THERMAL,
	METRIC_THROTTLED_OTHER,
	METRIC_THROTTLE_REASONS, /* the kernel's SMU_THROTTLER_*_BIT, whatever the chip */
	METRIC_COUNT,
};

struct gpu_metric_name {
	const char *name;
	const char *unit;
};

extern const struct gpu_metric_name gpu_metric_names[METRIC_COUNT];

struct gpu_metrics {
	unsigned int format; /* the version is format.content */
	unsigned int content;
	int64_t values[METRIC_COUNT]; /* in the units above; UNKNOWN if not supplied */
	/* Some versions count the time throttled, for each reason, and have no flags. */
	int64_t counters[GPU_METRICS_COUNTERS];
};

enum gpu_metrics_status {
	GPU_METRICS_READ,
	GPU_METRICS_DAMAGED,
	GPU_METRICS_UNKNOWN_LAYOUT,
};

/*
 * Unless the table is read, every value in @ret is UNKNOWN. @previous is the result of the read
 * before, or NULL; a counter that has grown since then is a reason for throttling.
 */
enum gpu_metrics_status gpu_metrics_parse(struct bytes data, const struct gpu_metrics *previous,
					  struct gpu_metrics *ret);
