/*
 * Each batch has its own bracket, because each can wait for its own semaphores:
 *
 *     wait for semaphores, [timestamp, the program's command buffers, timestamp], signal
 *
 * A wait holds up only the stages that the program names, so the first timestamp could overtake it.
 * It is widened to all stages, which is always allowed. The program's structures are only copied.
 */
#include "record/hook/vulkan/submit.h"

#include "record/hook/vulkan/timing.h"

static const char is_protected[] = "protected work may not write timestamps";

/* The structures that can come before a VkDeviceGroupSubmitInfo and still let us replace it. */
union submit_link {
	VkBaseInStructure base;
	VkDeviceGroupSubmitInfo group;
	VkProtectedSubmitInfo protection;
	VkTimelineSemaphoreSubmitInfo timeline;
	VkPerformanceQuerySubmitInfoKHR performance;
};

#define MAX_LINKS 4

static size_t link_size(VkStructureType type)
{
	switch (type) {
	case VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO:
		return sizeof(VkDeviceGroupSubmitInfo);
	case VK_STRUCTURE_TYPE_PROTECTED_SUBMIT_INFO:
		return sizeof(VkProtectedSubmitInfo);
	case VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO:
		return sizeof(VkTimelineSemaphoreSubmitInfo);
	case VK_STRUCTURE_TYPE_PERFORMANCE_QUERY_SUBMIT_INFO_KHR:
		return sizeof(VkPerformanceQuerySubmitInfoKHR);
	default:
		return 0;
	}
}

/* The room that take() uses for @count items of @type. */
#define ROOM(type, count) roundup(sizeof(type) * (size_t)(count), sizeof(uint64_t))

static void *take(char **scratch, size_t room)
{
	*scratch += room;
	return *scratch - room;
}

static struct timed_queue *find_queue(struct timing *timing, VkQueue handle)
{
	for (uint32_t i = 0; i < timing->queue_count; i++)
		if (timing->queues[i].handle == handle)
			return &timing->queues[i];
	return NULL;
}

/* Returns why a batch cannot have a bracket, or NULL. */
static const char *find_obstacle(const VkSubmitInfo *batch)
{
	const VkProtectedSubmitInfo *protection =
		chain_find(batch->pNext, VK_STRUCTURE_TYPE_PROTECTED_SUBMIT_INFO);
	const void *group = chain_find(batch->pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO);
	size_t count = 1;

	if (protection && protection->protectedSubmit)
		return is_protected;
	for (const VkBaseInStructure *link = batch->pNext; group && link != group;
	     link = link->pNext)
		if (!link_size(link->sType) || ++count > MAX_LINKS)
			return "they combine device masks with an extension that the hook does not know";
	return NULL;
}

static size_t room_for(const VkSubmitInfo *batch)
{
	return ROOM(VkCommandBuffer, batch->commandBufferCount + 2) +
	       ROOM(VkPipelineStageFlags, batch->waitSemaphoreCount) +
	       ROOM(uint32_t, batch->commandBufferCount + 2) + ROOM(union submit_link, MAX_LINKS);
}

/* A VkDeviceGroupSubmitInfo has a mask for each command buffer, so it grows with the batch. */
static void extend_device_masks(VkSubmitInfo *batch, char **scratch)
{
	const VkDeviceGroupSubmitInfo *group =
		chain_find(batch->pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO);

	if (!group)
		return;

	uint32_t count = batch->commandBufferCount;
	union submit_link *copy = take(scratch, ROOM(union submit_link, MAX_LINKS));
	uint32_t *masks = take(scratch, ROOM(uint32_t, count));
	const VkBaseInStructure *link = batch->pNext;

	batch->pNext = copy;
	for (; link != (const void *)group; link = link->pNext, copy++) {
		memcpy(copy, link, link_size(link->sType));
		copy->base.pNext = &copy[1].base;
	}
	/* Only a device of one GPU is timed. */
	for (uint32_t i = 0; i < count; i++)
		masks[i] = i > 0 && i < count - 1 && i <= group->commandBufferCount
				   ? group->pCommandBufferDeviceMasks[i - 1]
				   : 1;
	copy->group = *group;
	copy->group.commandBufferCount = count;
	copy->group.pCommandBufferDeviceMasks = masks;
}

static void enclose(VkSubmitInfo *batch, const struct bracket *bracket, char **scratch)
{
	uint32_t count = batch->commandBufferCount;
	VkCommandBuffer *commands = take(scratch, ROOM(VkCommandBuffer, count + 2));
	VkPipelineStageFlags *stages =
		take(scratch, ROOM(VkPipelineStageFlags, batch->waitSemaphoreCount));

	commands[0] = bracket->before;
	for (uint32_t i = 0; i < count; i++)
		commands[i + 1] = batch->pCommandBuffers[i];
	commands[count + 1] = bracket->after;
	for (uint32_t i = 0; i < batch->waitSemaphoreCount; i++)
		stages[i] = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
	batch->commandBufferCount = count + 2;
	batch->pCommandBuffers = commands;
	batch->pWaitDstStageMask = stages;
	extend_device_masks(batch, scratch);
}

static size_t room_for2(const VkSubmitInfo2 *batch)
{
	return ROOM(VkCommandBufferSubmitInfo, batch->commandBufferInfoCount + 2) +
	       ROOM(VkSemaphoreSubmitInfo, batch->waitSemaphoreInfoCount);
}

static void enclose2(VkSubmitInfo2 *batch, const struct bracket *bracket, char **scratch)
{
	const VkStructureType type = VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO;
	uint32_t count = batch->commandBufferInfoCount;
	VkCommandBufferSubmitInfo *commands =
		take(scratch, ROOM(VkCommandBufferSubmitInfo, count + 2));
	VkSemaphoreSubmitInfo *waits =
		take(scratch, ROOM(VkSemaphoreSubmitInfo, batch->waitSemaphoreInfoCount));

	commands[0] =
		(VkCommandBufferSubmitInfo){ .sType = type, .commandBuffer = bracket->before };
	memcpy(commands + 1, batch->pCommandBufferInfos, count * sizeof(*commands));
	commands[count + 1] =
		(VkCommandBufferSubmitInfo){ .sType = type, .commandBuffer = bracket->after };
	for (uint32_t i = 0; i < batch->waitSemaphoreInfoCount; i++) {
		waits[i] = batch->pWaitSemaphoreInfos[i];
		waits[i].stageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT;
	}
	batch->commandBufferInfoCount = count + 2;
	batch->pCommandBufferInfos = commands;
	batch->pWaitSemaphoreInfos = waits;
}

/* Reports a batch, and returns its bracket unless there is a reason @why it can have none. */
static const struct bracket *add_batch(struct timed_queue *queue, const char *why)
{
	if (!why)
		return queue_add(queue);
	queue_skip(queue, why);
	return NULL;
}

/* A call takes only one fence. If the program has used it, ours follows in an empty call. */
static VkResult finish(struct timed_queue *queue, VkResult result, VkFence program_fence)
{
	VkFence fence = queue_fence(queue);
	VkResult fence_result = VK_SUCCESS;

	if (result == VK_SUCCESS && program_fence && fence)
		fence_result = queue->pool.device->QueueSubmit(queue->handle, 0, NULL, fence);
	queue_close(queue, result, fence_result);
	return result;
}

static VKAPI_ATTR VkResult VKAPI_CALL submit(VkQueue handle, uint32_t count,
					     const VkSubmitInfo *batches, VkFence fence)
{
	const struct device *device = device_of(handle);
	struct timed_queue *queue = find_queue(device->timing, handle);
	size_t room = ROOM(VkSubmitInfo, count);
	const char *why;

	if (!queue || !count || !hook_is_active())
		return device->QueueSubmit(handle, count, batches, fence);
	for (uint32_t i = 0; i < count; i++)
		room += room_for(&batches[i]);

	char *scratch = queue_open(queue, room, &why);

	if (!scratch) {
		for (uint32_t i = 0; i < count; i++)
			if (batches[i].commandBufferCount)
				queue_skip(queue, why);
		return device->QueueSubmit(handle, count, batches, fence);
	}

	VkSubmitInfo *copies = take(&scratch, ROOM(VkSubmitInfo, count));

	for (uint32_t i = 0; i < count; i++) {
		copies[i] = batches[i];
		if (!batches[i].commandBufferCount)
			continue;

		const struct bracket *bracket = add_batch(queue, find_obstacle(&batches[i]));

		if (bracket)
			enclose(&copies[i], bracket, &scratch);
	}
	return finish(
		queue,
		device->QueueSubmit(handle, count, copies, fence ? fence : queue_fence(queue)),
		fence);
}

static VkResult submit2_through(PFN_vkQueueSubmit2 next, VkQueue handle, uint32_t count,
				const VkSubmitInfo2 *batches, VkFence fence)
{
	struct timed_queue *queue = find_queue(device_of(handle)->timing, handle);
	size_t room = ROOM(VkSubmitInfo2, count);
	const char *why;

	if (!queue || !count || !hook_is_active())
		return next(handle, count, batches, fence);
	for (uint32_t i = 0; i < count; i++)
		room += room_for2(&batches[i]);

	char *scratch = queue_open(queue, room, &why);

	if (!scratch) {
		for (uint32_t i = 0; i < count; i++)
			if (batches[i].commandBufferInfoCount)
				queue_skip(queue, why);
		return next(handle, count, batches, fence);
	}

	VkSubmitInfo2 *copies = take(&scratch, ROOM(VkSubmitInfo2, count));

	for (uint32_t i = 0; i < count; i++) {
		copies[i] = batches[i];
		if (!batches[i].commandBufferInfoCount)
			continue;

		const struct bracket *bracket = add_batch(
			queue, batches[i].flags & VK_SUBMIT_PROTECTED_BIT ? is_protected : NULL);

		if (bracket)
			enclose2(&copies[i], bracket, &scratch);
	}
	return finish(queue, next(handle, count, copies, fence ? fence : queue_fence(queue)),
		      fence);
}

static VKAPI_ATTR VkResult VKAPI_CALL submit2(VkQueue handle, uint32_t count,
					      const VkSubmitInfo2 *batches, VkFence fence)
{
	return submit2_through(device_of(handle)->QueueSubmit2, handle, count, batches, fence);
}

static VKAPI_ATTR VkResult VKAPI_CALL submit2_khr(VkQueue handle, uint32_t count,
						  const VkSubmitInfo2 *batches, VkFence fence)
{
	return submit2_through(device_of(handle)->QueueSubmit2KHR, handle, count, batches, fence);
}

static void remember_queue(struct timing *timing, uint32_t family, uint32_t index,
			   VkDeviceQueueCreateFlags flags, VkQueue handle)
{
	for (uint32_t i = 0; i < timing->queue_count; i++) {
		struct timed_queue *queue = &timing->queues[i];

		if (queue->family == family && queue->index == index && queue->flags == flags)
			queue->handle = handle;
	}
}

static VKAPI_ATTR void VKAPI_CALL get_queue(VkDevice handle, uint32_t family, uint32_t index,
					    VkQueue *ret)
{
	const struct device *device = device_of(handle);

	device->GetDeviceQueue(handle, family, index, ret);
	remember_queue(device->timing, family, index, 0, *ret);
}

static VKAPI_ATTR void VKAPI_CALL get_queue2(VkDevice handle, const VkDeviceQueueInfo2 *info,
					     VkQueue *ret)
{
	const struct device *device = device_of(handle);

	device->GetDeviceQueue2(handle, info, ret);
	remember_queue(device->timing, info->queueFamilyIndex, info->queueIndex, info->flags, *ret);
}

const struct replacement submit_replacements[] = {
	REPLACE(GetDeviceQueue, get_queue),    REPLACE(GetDeviceQueue2, get_queue2),
	REPLACE(QueueSubmit, submit),	       REPLACE(QueueSubmit2, submit2),
	REPLACE(QueueSubmit2KHR, submit2_khr), { 0 },
};
