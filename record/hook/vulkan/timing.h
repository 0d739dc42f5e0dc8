/* A device's queues under --gpu-time. */
#pragma once

#include "record/hook/vulkan/features.h"
#include "record/hook/vulkan/queue.h"

struct timing {
	pid_t pid; /* a forked child inherits this structure, but not the device */
	VkPhysicalDeviceMemoryProperties memory;
	uint32_t queue_count;
	struct timed_queue queues[];
};

/* Returns NULL without memory. The functions below accept that. */
struct timing *timing_create(const struct device *device, const struct instance *instance,
			     VkPhysicalDevice gpu, const struct features *features);
void timing_destroy(struct timing *timing);
/* Reports the submissions that have ended, on every queue. It never waits. */
void timing_collect(struct timing *timing);
