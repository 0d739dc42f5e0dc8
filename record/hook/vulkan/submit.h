/* Puts a bracket around each batch of a submit call. Only for a device that has `timing`. */
#pragma once

#include "record/hook/vulkan/objects.h"

extern const struct replacement submit_replacements[];
