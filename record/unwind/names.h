/* From a symbol to the name that a report shows. */
#pragma once

#include "format/base/buffer.h"

#define FUNCTION_NAME_MAX 512

/*
 * Replaces @ret with @symbol, demangled and without parameters, a version or a compiler's suffix
 * such as ".cold". A name that would be too long ends in "...".
 */
void function_name(struct bytes symbol, struct buffer *ret);
