/* Starts and dismisses guards. */
#include "record/trace/guard.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "format/base/file.h"
#include "record/system/helper.h"

/* A byte dismisses it. */
static _Noreturn void stand_guard(const struct guard_duty *duty, int socket, int fd_limit)
{
	const int kept[] = { duty->fds[0], duty->fds[1], socket };
	char byte;

	helper_detach("fenceline-guard", kept, ARRAY_SIZE(kept), fd_limit);
	if (file_read_fully(socket, &byte, 1) != 1)
		duty->undo(duty->context);
	_exit(0);
}

static int refuse(struct error *err)
{
	error_format(err, errno, "cannot start the process that cleans up after a kill");
	return error_remedy(err, "raise the limits on processes and open files (ulimit -u, -n)");
}

int guard_init(struct guard *guard, const struct guard_duty *duty, struct error *err)
{
	int fd_limit = getdtablesize();
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return refuse(err);

	AUTO_CLOSE int ours = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	pid_t pid = fork();

	if (pid < 0)
		return refuse(err);
	if (pid == 0)
		stand_guard(duty, theirs, fd_limit);
	*guard = (struct guard){ pid, take_fd(&ours) };
	return 0;
}

void guard_deinit(struct guard *guard)
{
	if (!guard->pid)
		return;
	send(guard->socket, "", 1, MSG_NOSIGNAL);
	waitpid(guard->pid, NULL, 0);
	close(guard->socket);
	*guard = (struct guard){ 0 };
}
