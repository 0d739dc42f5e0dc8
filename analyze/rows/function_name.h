/* What every output calls a function. */
#pragma once

#include "format/base/buffer.h"

/* Code without a symbol goes by its file, as in [libgame.so]. Either argument may be NULL. */
static inline void function_name_append(struct buffer *out, const char *function,
					const char *module)
{
	const char *slash = module ? strrchr(module, '/') : NULL;
	const char *file = slash ? slash + 1 : module ?: "unknown";

	if (function || *file == '[')
		buffer_printf(out, "%s", function ?: file);
	else
		buffer_printf(out, "[%s]", file);
}
