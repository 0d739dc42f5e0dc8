/* Finds and runs the recorder. */
#include "analyze/commands/recorder.h"

#include <errno.h>

#include "format/buffer.h"

int recorder_exec(char **argv, struct error *err)
{
	char name[] = "fenceline-record";
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	AUTO_BUFFER struct buffer beside = { 0 };
	char *own_name = argv[0];

	argv[0] = name;
	if (self) {
		buffer_printf(&beside, "%.*s%s", (int)(basename(self) - self), self, name);
		execv(buffer_string(&beside), argv);
	}
	execvp(name, argv);
	argv[0] = own_name;
	error_errno(err, errno, "cannot run %s", name);
	return error_remedy(err, "install it beside fenceline, or on PATH");
}
