/* The source of what the hook reports from inside programs: presents, spans and submissions. */
#pragma once

#include "record/source.h"

extern const struct source_type presents_source;
