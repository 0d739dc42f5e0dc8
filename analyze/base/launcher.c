/* Finds and runs the recorder. */
#include "analyze/base/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>

#include "format/base/buffer.h"
#include "format/base/text.h"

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

int recorder_pipe_to_stdin(char **argv, pid_t *ret, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(err, errno, "cannot create a pipe");

	AUTO_CLOSE int reader = ends[0];
	AUTO_CLOSE int writer = ends[1];
	*ret = fork();
	if (*ret == 0) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		dup2(writer, STDOUT_FILENO);
		recorder_exec(argv, err);
		text_message("%s", err->text);
		_exit(EXIT_FAILURE);
	}
	return *ret < 0 || dup2(reader, STDIN_FILENO) < 0
		       ? error_errno(err, errno, "cannot start the recorder")
		       : 0;
}
