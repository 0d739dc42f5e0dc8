/* Samples the call stacks of running and blocked threads. */
#pragma once

#include "record/source.h"

extern const struct source_type stacks_source;
