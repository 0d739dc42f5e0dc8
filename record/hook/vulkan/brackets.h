/*
 * A bracket is two command buffers that write a timestamp each, before and after a program's own.
 * They are recorded once and used again. A pool holds the brackets of one queue.
 *
 * Graphics and compute queues reset the queries themselves, and copy the results to mapped memory.
 * Other queues cannot, so the host resets and reads their queries. That is not done everywhere,
 * because some drivers wait for the whole device in vkGetQueryPoolResults.
 */
#pragma once

#include "record/hook/vulkan/objects.h"

#define MAX_BRACKETS 256

struct bracket {
	uint32_t index;
	VkCommandBuffer before, after;
	VkFence fence;
};

struct bracket_pool {
	const struct device *device;
	PFN_vkResetQueryPool host_reset; /* NULL if the queue does that itself */
	VkCommandPool commands;
	VkQueryPool queries;
	VkBuffer buffer;
	VkDeviceMemory memory;
	volatile uint64_t *results; /* the mapped buffer, or NULL */
};

/* The caller sets `device` and `host_reset`. Deinit is safe after a failure, here and below. */
bool bracket_pool_init(struct bracket_pool *pool, uint32_t family,
		       const VkPhysicalDeviceMemoryProperties *memory);
void bracket_pool_deinit(struct bracket_pool *pool);

bool bracket_init(struct bracket *bracket, const struct bracket_pool *pool, uint32_t index);
void bracket_deinit(struct bracket *bracket, const struct bracket_pool *pool);

/* Clears the results of a bracket that the GPU is not using. */
void bracket_clear(const struct bracket *bracket, const struct bracket_pool *pool);
/* Whether the timestamps have reached mapped memory. It does not call the driver. */
bool bracket_is_copied(const struct bracket *bracket, const struct bracket_pool *pool);
/* Reads the timestamps of a bracket that has ended. Returns false if it has none. */
bool bracket_read(const struct bracket *bracket, const struct bracket_pool *pool, uint64_t ret[2]);
