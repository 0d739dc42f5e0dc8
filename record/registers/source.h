/* The source of hardware registers. */
#pragma once

#include "record/source.h"

extern const struct source_type registers_source;
