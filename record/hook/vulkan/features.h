/* What --gpu-time needs of a driver, and enables in addition to what the program asked for. */
#pragma once

#include "record/hook/vulkan/objects.h"

/* It points into itself, so it must not move. */
struct features {
	VkDeviceCreateInfo info; /* the program's, with the additions */
	const char **extensions;
	VkPhysicalDeviceHostQueryResetFeatures host_reset;

	const char *obstacle;	    /* why nothing on this device can be timed, or NULL */
	const char *clock_function; /* the name of the function that reads the GPU's clock */
	bool has_host_reset;
	float tick_ns;
	char name[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE]; /* the GPU's PCI address, or else its name */
};

/* Returns the list of extensions that it put in @info, which the caller frees, or NULL. */
const char **features_extend_instance(struct instance *instance, VkInstanceCreateInfo *info);

void features_init(struct features *features, const struct instance *instance, VkPhysicalDevice gpu,
		   const VkDeviceCreateInfo *info);
void features_deinit(struct features *features);
