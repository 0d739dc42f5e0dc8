/* The guard against overwriting. */
#include "analyze/input/guard.h"

#include <sys/stat.h>

#include "analyze/input/recognize.h"

int guard_inputs(const char *output, const string_list *inputs, struct error *err)
{
	struct stat out, in;

	if (strcmp(output, "-") == 0 || stat(output, &out) < 0 || !S_ISREG(out.st_mode))
		return 0;
	for (size_t i = 0; i < inputs->count; i++)
		if (stat(inputs->items[i], &in) == 0 && in.st_dev == out.st_dev &&
		    in.st_ino == out.st_ino)
			return error_set(err,
					 "%s is both an input and an output; name another output",
					 output);
	return 0;
}

int guard_recordings(const char *output, struct error *err)
{
	struct file_type type;

	if (recognize_path(output, &type, err) < 0)
		return error_context(err, "cannot tell whether the output is a recording");
	if (type.kind == FILE_OTHER)
		return 0;
	if (type.kind == FILE_RECORDING)
		return error_set(err, "%s is a recording; name another output, or remove it first",
				 output);
	return error_set(err, "%s is %s%s; name another output, or remove it first", output,
			 type.name,
			 type.kind == FILE_WRAPPED ? ", which may hold a recording" : "");
}
