/* The source of perf counters. */
#pragma once

#include "record/source.h"

extern const struct source_type counters_source;
