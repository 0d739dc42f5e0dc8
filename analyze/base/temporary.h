/* What to say when a file from file_create_temporary() cannot be written. */
#pragma once

#include "format/base/error.h"

static inline int temporary_cannot_write(int errnum, struct error *err)
{
	error_format(err, errnum, "cannot write a temporary file");
	return error_remedy(err, "set TMPDIR to a directory with more room");
}
