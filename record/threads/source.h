/* The source of each thread's CPU time. */
#pragma once

#include "record/source.h"

extern const struct source_type threads_source;
