/* Presents, and the numbers of their swapchains. */
#pragma once

#include "record/hook/vulkan/objects.h"

extern const struct replacement present_replacements[];

VKAPI_ATTR void VKAPI_CALL presents_destroy_surface(VkInstance handle, VkSurfaceKHR surface,
						    const VkAllocationCallbacks *allocator);
