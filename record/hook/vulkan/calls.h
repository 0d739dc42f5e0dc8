/* The calls that can make a frame late, which are reported as spans. */
#pragma once

#include "record/hook/vulkan/objects.h"

extern const struct replacement call_replacements[];
