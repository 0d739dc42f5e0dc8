/* Context switches of the recorded processes, from perf_event, for when tracefs gives none. */
#pragma once

#include "record/source.h"

extern const struct source_type switches_source;
