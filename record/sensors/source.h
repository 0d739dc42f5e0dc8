/* The source of GPU and CPU sensors. */
#pragma once

#include "record/source.h"

extern const struct source_type sensors_source;
