/*
 * Times the submissions of one queue, without waiting for the GPU or for another thread.
 *
 * A submit call opens the queue, adds each of its batches, and closes it. Each batch gets a slot
 * with a bracket, and the last slot's fence tells when all of the call's slots have ended. Slots go
 * round a ring: the submitting thread moves `submitted`, and whichever thread holds
 * `is_collecting` reports the slots that have ended and moves `collected`. The submitting thread
 * then takes those back, so there are only as many slots as were ever in flight together.
 */
#pragma once

#include "record/hook/report.h"
#include "record/hook/vulkan/brackets.h"
#include "record/hook/vulkan/clock.h"

struct slot {
	struct bracket bracket;
	struct hook_submission submission;
	struct calibration calibration;
	struct slot *last; /* of its submit call */
	struct slot *next_free;
	bool is_fence_used;
	bool is_reported;
};

struct timed_queue {
	/* Whoever makes the queue sets these, and `device` and `host_reset` in the pool. */
	_Atomic(VkQueue) handle; /* once the program has asked for it */
	uint32_t family, index;
	VkDeviceQueueCreateFlags flags;
	char name[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE + 32]; /* "DEVICE\nQUEUE" */
	const VkPhysicalDeviceMemoryProperties *memory;
	struct gpu_clock clock;
	struct bracket_pool pool;
	const char *_Atomic obstacle; /* why nothing more can be timed, or NULL */

	atomic_bool is_open, is_collecting;
	const char *_Atomic last_note;
	struct slot *ring[MAX_BRACKETS];
	_Atomic uint32_t submitted, collected;

	/* These belong to the thread that has the queue open. */
	uint32_t added, reclaimed, slot_count;
	struct slot *free_slots;
	struct calibration calibration;
	int64_t opened_ns;
	void *scratch;
	size_t scratch_size;
};

/*
 * Returns @scratch_size bytes for the call's changed arguments, valid until the queue is closed.
 * Returns NULL, with the reason in @ret_why, if the call cannot be timed.
 */
void *queue_open(struct timed_queue *queue, size_t scratch_size, const char **ret_why);
/* Reports a batch, and returns its bracket. Returns NULL if it has reported it as untimed. */
const struct bracket *queue_add(struct timed_queue *queue);
/* The fence that must follow the batches that were added, or none if none was. */
VkFence queue_fence(const struct timed_queue *queue);
/* @result is that of submitting the batches, and @fence_result that of submitting the fence. */
void queue_close(struct timed_queue *queue, VkResult result, VkResult fence_result);
/* Reports a batch that is not timed. The queue need not be open. */
void queue_skip(struct timed_queue *queue, const char *why);

/* Reports the submissions that have ended. Any thread may call these two. */
void queue_collect(struct timed_queue *queue);
/* Reports all that are left, without calling the driver, which may be shutting down. */
void queue_collect_at_exit(struct timed_queue *queue);
/* Reports all that are left, and frees everything. */
void queue_deinit(struct timed_queue *queue);
