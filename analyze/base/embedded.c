/* The files that schemas/embed.sh turned into C. */
#include "analyze/base/embedded.h"

#include <string.h>

const struct embedded_file embedded_files[] = {
#include "embedded.inc"
	{ NULL, NULL },
};

const char *embedded_text(const char *path)
{
	for (const struct embedded_file *file = embedded_files; file->path; file++)
		if (strcmp(file->path, path) == 0)
			return file->text;
	return NULL;
}
