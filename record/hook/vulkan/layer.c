/*
 * The layer's entry point, and the lifetimes of instances and devices.
 *
 * The same library is preloaded, so it exports no name that begins with "vk". The manifest tells
 * the loader what the one entry point is called, and the loader asks that for all the others.
 */
#include <string.h>

#include "record/hook/transport.h"
#include "record/hook/vulkan/calls.h"
#include "record/hook/vulkan/features.h"
#include "record/hook/vulkan/presents.h"
#include "record/hook/vulkan/submit.h"
#include "record/hook/vulkan/timing.h"

#define INTERFACE_VERSION 2

/* The loader's structures for instances and for devices begin alike. Layers may change them. */
static void *find_loader_info(const void *chain, VkStructureType type, VkLayerFunction function)
{
	const VkLayerDeviceCreateInfo *info = chain_find(chain, type);

	while (info && info->function != function)
		info = chain_find(info->pNext, type);
	return (void *)info;
}

static VKAPI_ATTR VkResult VKAPI_CALL create_instance(const VkInstanceCreateInfo *info,
						      const VkAllocationCallbacks *allocator,
						      VkInstance *ret)
{
	VkLayerInstanceCreateInfo *loader = find_loader_info(
		info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO, VK_LAYER_LINK_INFO);

	if (!loader)
		return VK_ERROR_INITIALIZATION_FAILED;

	const VkLayerInstanceLink *link = loader->u.pLayerInfo;
	PFN_vkCreateInstance create =
		(PFN_vkCreateInstance)link->pfnNextGetInstanceProcAddr(NULL, "vkCreateInstance");
	AUTO_FREE struct instance *instance =
		instance_create(link->pfnNextGetInstanceProcAddr, info->pApplicationInfo);

	if (!instance)
		return VK_ERROR_OUT_OF_HOST_MEMORY;

	VkInstanceCreateInfo extended = *info;
	AUTO_FREE const char **names =
		hook_wants_gpu_time() ? features_extend_instance(instance, &extended) : NULL;

	loader->u.pLayerInfo = link->pNext;

	VkResult result = create(&extended, allocator, ret);

	if (result == VK_ERROR_EXTENSION_NOT_PRESENT && names) {
		instance->has_properties2 = false;
		loader->u.pLayerInfo = link->pNext;
		result = create(info, allocator, ret);
	}
	if (result != VK_SUCCESS)
		return result;
	instance->handle = *ret;
	if (!instance_add(instance)) {
		instance->DestroyInstance(*ret, allocator);
		return VK_ERROR_OUT_OF_HOST_MEMORY;
	}
	(void)take_pointer(&instance);
	return VK_SUCCESS;
}

static VKAPI_ATTR void VKAPI_CALL destroy_instance(VkInstance handle,
						   const VkAllocationCallbacks *allocator)
{
	AUTO_FREE struct instance *instance = instance_remove(handle);

	if (!instance)
		return;
	/* Programs do leave devices behind. The driver is unloaded, and their keys come free. */
	for (struct device *device; (device = device_remove_any(instance)); free(device))
		timing_destroy(device->timing);
	instance->DestroyInstance(handle, allocator);
}

static VKAPI_ATTR VkResult VKAPI_CALL create_device(VkPhysicalDevice gpu,
						    const VkDeviceCreateInfo *info,
						    const VkAllocationCallbacks *allocator,
						    VkDevice *ret)
{
	const VkStructureType type = VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO;
	VkLayerDeviceCreateInfo *loader = find_loader_info(info->pNext, type, VK_LAYER_LINK_INFO);
	const VkLayerDeviceCreateInfo *callback =
		find_loader_info(info->pNext, type, VK_LOADER_DATA_CALLBACK);
	const struct instance *instance = instance_of(gpu);

	if (!loader || !callback || !instance)
		return VK_ERROR_INITIALIZATION_FAILED;

	const VkLayerDeviceLink *link = loader->u.pLayerInfo;
	PFN_vkCreateDevice create = (PFN_vkCreateDevice)link->pfnNextGetInstanceProcAddr(
		instance->handle, "vkCreateDevice");
	AUTO_FREE struct device *device = device_create(link->pfnNextGetDeviceProcAddr, instance);
	AUTO(features_deinit) struct features features = { .info = *info };
	bool wants_timing = hook_wants_gpu_time();

	if (!device)
		return VK_ERROR_OUT_OF_HOST_MEMORY;
	if (wants_timing)
		features_init(&features, instance, gpu, info);
	loader->u.pLayerInfo = link->pNext;

	VkResult result = create(gpu, &features.info, allocator, ret);

	if (wants_timing &&
	    (result == VK_ERROR_EXTENSION_NOT_PRESENT || result == VK_ERROR_FEATURE_NOT_PRESENT)) {
		features.obstacle = "the driver refused the extensions that timing needs";
		loader->u.pLayerInfo = link->pNext;
		result = create(gpu, info, allocator, ret);
	}
	if (result != VK_SUCCESS)
		return result;
	device->handle = *ret;
	device->set_loader_data = callback->u.pfnSetDeviceLoaderData;
	if (!device_add(device)) {
		device->DestroyDevice(*ret, allocator);
		return VK_ERROR_OUT_OF_HOST_MEMORY;
	}
	if (wants_timing)
		device->timing = timing_create(device, instance, gpu, &features);
	(void)take_pointer(&device);
	return VK_SUCCESS;
}

static VKAPI_ATTR void VKAPI_CALL destroy_device(VkDevice handle,
						 const VkAllocationCallbacks *allocator)
{
	AUTO_FREE struct device *device = device_remove(handle);

	if (!device)
		return;
	timing_destroy(device->timing);
	device->DestroyDevice(handle, allocator);
}

static PFN_vkVoidFunction find_replacement(const struct replacement *table, const char *name)
{
	while (table->name && strcmp(table->name, name) != 0)
		table++;
	return table->function;
}

/* A function that the next layer lacks stays absent, since programs test for extensions so. */
static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_device_function(VkDevice handle,
								    const char *name)
{
	static const struct replacement own[] = {
		REPLACE(GetDeviceProcAddr, get_device_function),
		REPLACE(DestroyDevice, destroy_device),
		{ 0 },
	};
	const struct device *device = device_of(handle);
	PFN_vkVoidFunction next = device ? device->GetDeviceProcAddr(handle, name) : NULL;

	if (!next)
		return NULL;

	const struct replacement *const tables[] = { own, present_replacements, call_replacements,
						     device->timing ? submit_replacements : own };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		PFN_vkVoidFunction function = find_replacement(tables[i], name);

		if (function)
			return function;
	}
	return next;
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_instance_function(VkInstance handle,
								      const char *name)
{
	static const struct replacement own[] = {
		REPLACE(GetInstanceProcAddr, get_instance_function),
		REPLACE(GetDeviceProcAddr, get_device_function),
		REPLACE(CreateInstance, create_instance),
		REPLACE(DestroyInstance, destroy_instance),
		REPLACE(CreateDevice, create_device),
		{ 0 },
	};
	PFN_vkVoidFunction function = find_replacement(own, name);
	const struct instance *instance = function ? NULL : instance_of(handle);

	if (!instance)
		return function;
	function = instance->GetInstanceProcAddr(handle, name);
	if (function && strcmp(name, "vkDestroySurfaceKHR") == 0)
		return (PFN_vkVoidFunction)presents_destroy_surface;
	return function;
}

HOOK_EXPORT VKAPI_ATTR VkResult VKAPI_CALL
fenceline_negotiate_vulkan_layer(VkNegotiateLayerInterface *interface);

VKAPI_ATTR VkResult VKAPI_CALL
fenceline_negotiate_vulkan_layer(VkNegotiateLayerInterface *interface)
{
	if (interface->loaderLayerInterfaceVersion < INTERFACE_VERSION)
		return VK_ERROR_INITIALIZATION_FAILED;
	interface->loaderLayerInterfaceVersion = INTERFACE_VERSION;
	interface->pfnGetInstanceProcAddr = get_instance_function;
	interface->pfnGetDeviceProcAddr = get_device_function;
	interface->pfnGetPhysicalDeviceProcAddr = NULL;
	return VK_SUCCESS;
}
