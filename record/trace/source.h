/* The source of kernel tracepoints and markers. */
#pragma once

#include "record/source.h"

extern const struct source_type trace_source;
