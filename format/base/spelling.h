/* For suggesting a known name in place of a misspelt one. */
#pragma once

#include "format/base/bytes.h"

#define SPELLING_MAX_NAME 127

/* The Levenshtein distance, ignoring case; SIZE_MAX if @known is over SPELLING_MAX_NAME bytes. */
size_t spelling_distance(struct bytes typed, struct bytes known);
/* A name is worth suggesting if its distance from @typed is below this. */
size_t spelling_limit(struct bytes typed);
