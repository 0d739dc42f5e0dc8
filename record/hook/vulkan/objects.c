#include "record/hook/vulkan/objects.h"

#include <string.h>

static struct handle_map instances, devices;
/* Each device's instance, for a search that must not read devices which other threads may free. */
static struct handle_map owners;

/* A dispatchable handle begins with the loader's table, which it shares with its children. */
static uint64_t key_of(const void *handle)
{
	return handle ? *(const uintptr_t *)handle : 0;
}

/* These implement OpenGL with Vulkan. The hook may see the program's OpenGL calls too. */
static bool is_opengl_driver(const char *engine)
{
	return engine && (strcmp(engine, "mesa zink") == 0 || strcmp(engine, "ANGLE") == 0);
}

struct instance *instance_create(PFN_vkGetInstanceProcAddr next, const VkApplicationInfo *program)
{
	struct instance *instance = calloc(1, sizeof(*instance));

	if (!instance)
		return NULL;
	instance->GetInstanceProcAddr = next;
	instance->api_version = MAX(program ? program->apiVersion : 0, VK_API_VERSION_1_0);
	instance->runs_opengl = program && is_opengl_driver(program->pEngineName);
	return instance;
}

struct device *device_create(PFN_vkGetDeviceProcAddr next, const struct instance *instance)
{
	struct device *device = calloc(1, sizeof(*device));

	if (!device)
		return NULL;
	device->GetDeviceProcAddr = next;
	device->instance = instance;
	return device;
}

bool instance_add(struct instance *instance)
{
#define LOAD(name) \
	instance->name = (PFN_vk##name)instance->GetInstanceProcAddr(instance->handle, "vk" #name);
	INSTANCE_FUNCTIONS(LOAD)
#undef LOAD
	return handles_add(&instances, key_of(instance->handle), instance);
}

bool device_add(struct device *device)
{
#define LOAD(name)     \
	device->name = \
		(__typeof__(device->name))device->GetDeviceProcAddr(device->handle, "vk" #name);
	DEVICE_FUNCTIONS(LOAD)
	LOAD(CreateShadersEXT)
	LOAD(WaitForPresent2KHR)
#undef LOAD
	if (!handles_add(&devices, key_of(device->handle), device))
		return false;
	handles_add(&owners, key_of(device->handle), (void *)device->instance);
	return true;
}

struct instance *instance_remove(VkInstance handle)
{
	return handles_remove(&instances, key_of(handle));
}

struct device *device_remove(VkDevice handle)
{
	handles_remove(&owners, key_of(handle));
	return handles_remove(&devices, key_of(handle));
}

struct device *device_remove_any(const struct instance *instance)
{
	for (const struct handle_entry *entry = owners.first; entry; entry = entry->next)
		if (entry->value == instance) {
			uint64_t key = entry->handle;

			handles_remove(&owners, key);
			return handles_remove(&devices, key);
		}
	return NULL;
}

struct instance *instance_of(const void *handle)
{
	return handles_get(&instances, key_of(handle));
}

struct device *device_of(const void *handle)
{
	return handles_get(&devices, key_of(handle));
}

const void *chain_find(const void *chain, VkStructureType type)
{
	const VkBaseInStructure *link = chain;

	while (link && link->sType != type)
		link = link->pNext;
	return link;
}
