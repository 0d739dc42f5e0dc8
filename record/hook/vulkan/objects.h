/* What the layer keeps for each instance and device, above all the next layer's functions. */
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

#include "record/hook/vulkan/handles.h"

/*
 * Functions that are newer than the oldest headers we build with. The layer only passes their
 * structures on, so the hook covers them whatever headers it was built with.
 */
typedef VkResult(VKAPI_PTR *create_shaders_function)(VkDevice, uint32_t, const void *,
						     const VkAllocationCallbacks *, void *);
typedef VkResult(VKAPI_PTR *wait_for_present2_function)(VkDevice, VkSwapchainKHR, const void *);

/* clang-format off */
#define INSTANCE_FUNCTIONS(X) \
	X(DestroyInstance) X(DestroySurfaceKHR) X(EnumerateDeviceExtensionProperties) \
	X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) \
	X(GetPhysicalDeviceProperties2KHR) X(GetPhysicalDeviceMemoryProperties) \
	X(GetPhysicalDeviceQueueFamilyProperties)

#define DEVICE_FUNCTIONS(X) \
	X(DestroyDevice) X(GetDeviceQueue) X(GetDeviceQueue2) \
	X(CreateSwapchainKHR) X(CreateSharedSwapchainsKHR) X(DestroySwapchainKHR) X(QueuePresentKHR) \
	X(AcquireNextImageKHR) X(AcquireNextImage2KHR) X(WaitForPresentKHR) \
	X(CreateShaderModule) X(CreateGraphicsPipelines) X(CreateComputePipelines) \
	X(CreateRayTracingPipelinesKHR) X(CreateRayTracingPipelinesNV) X(CompileDeferredNV) \
	X(DeferredOperationJoinKHR) \
	X(WaitForFences) X(WaitSemaphores) X(WaitSemaphoresKHR) X(QueueWaitIdle) X(DeviceWaitIdle) \
	X(QueueSubmit) X(QueueSubmit2) X(QueueSubmit2KHR) \
	X(AllocateMemory) X(FreeMemory) X(MapMemory) \
	X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(BindBufferMemory) \
	X(CreateFence) X(DestroyFence) X(GetFenceStatus) X(ResetFences) \
	X(CreateQueryPool) X(DestroyQueryPool) X(GetQueryPoolResults) X(ResetQueryPool) \
	X(ResetQueryPoolEXT) \
	X(CreateCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers) \
	X(BeginCommandBuffer) X(EndCommandBuffer) X(CmdResetQueryPool) X(CmdWriteTimestamp) \
	X(CmdCopyQueryPoolResults) X(CmdPipelineBarrier)
/* clang-format on */

#define DECLARE_FUNCTION(name) PFN_vk##name name;

struct instance {
	VkInstance handle;
	uint32_t api_version;
	bool has_properties2; /* VK_KHR_get_physical_device_properties2 is enabled */
	bool runs_opengl;     /* it is Zink's or ANGLE's */
	PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
	INSTANCE_FUNCTIONS(DECLARE_FUNCTION)
};

struct device {
	VkDevice handle;
	const struct instance *instance;
	struct timing *timing; /* NULL without --gpu-time */
	PFN_vkSetDeviceLoaderData set_loader_data;
	PFN_vkGetDeviceProcAddr GetDeviceProcAddr;
	create_shaders_function CreateShadersEXT;
	wait_for_present2_function WaitForPresent2KHR;
	DEVICE_FUNCTIONS(DECLARE_FUNCTION)
};

/* A function that the layer puts in place of the next layer's. A table ends with a NULL name. */
struct replacement {
	const char *name;
	PFN_vkVoidFunction function;
};

#define REPLACE(name, function)                            \
	{                                                  \
		"vk" #name, (PFN_vkVoidFunction)(function) \
	}

/* These return NULL without memory. The caller fills in the handle, and then adds the object. */
struct instance *instance_create(PFN_vkGetInstanceProcAddr next, const VkApplicationInfo *program);
struct device *device_create(PFN_vkGetDeviceProcAddr next, const struct instance *instance);
/* These load the next layer's functions, and return false without memory. */
bool instance_add(struct instance *instance);
bool device_add(struct device *device);
/* The caller frees the object. It must go before its handle does, which another may then get. */
struct instance *instance_remove(VkInstance handle);
struct device *device_remove(VkDevice handle);
/* Returns NULL if @instance has no device left. */
struct device *device_remove_any(const struct instance *instance);

/* @handle is an instance or one of its physical devices. */
struct instance *instance_of(const void *handle);
/* @handle is a device or one of its queues. */
struct device *device_of(const void *handle);

/* The first structure of @type in a pNext chain, or NULL. */
const void *chain_find(const void *chain, VkStructureType type);
