/* Starts the timekeeper, and takes its one report. */
#include "record/system/timekeeper.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "format/base/file.h"
#include "record/system/clock.h"
#include "record/system/helper.h"
#include "record/system/nap.h"

/* Without an answer by then, the recorder's own bounds stand. */
#define PATIENCE_MS 500
/* The kernel's PIDFD_THREAD, which older ones refuse. */
#define PIDFD_OF_THREAD O_EXCL

enum wait {
	WAIT_PROCESS,
	WAIT_MAIN_THREAD,
	WAIT_RECORDER,
	WAIT_COUNT,
};

static bool was_stopped(void)
{
	sigset_t pending;

	return sigpending(&pending) == 0 && sigismember(&pending, SIGCONT) == 1;
}

/* If the timekeeper came too late or was frozen, it knows only that the event is past. */
static bool await_event(struct pollfd waits[WAIT_COUNT], struct end_time *end)
{
	struct nap nap = nap_begin();

	if (poll(waits, WAIT_COUNT, -1) <= 0 || waits[WAIT_RECORDER].revents)
		return false;
	end->to_ns = clock_now_in_child_ns();

	int64_t late_ns = nap_lateness_ns(nap);

	if (late_ns != UNKNOWN && !was_stopped())
		end->from_ns = end->to_ns - late_ns;
	return true;
}

/*
 * Linux 6.12, for one, also wakes a pidfd's waiters when the main thread ends before the others.
 * poll() would sleep again, which looks like a freeze. So that thread's end is an event of its own.
 */
static _Noreturn void keep_time(pid_t watched, int pidfd, int socket, int fd_limit)
{
	const int kept[] = { pidfd, socket };

	helper_detach("fenceline-timer", kept, ARRAY_SIZE(kept), fd_limit);

	struct pollfd waits[WAIT_COUNT] = {
		[WAIT_PROCESS] = { .fd = pidfd, .events = POLLIN },
		[WAIT_MAIN_THREAD] = { .fd = (int)syscall(SYS_pidfd_open, watched, PIDFD_OF_THREAD),
				       .events = POLLIN },
		[WAIT_RECORDER] = { .fd = socket, .events = POLLIN },
	};
	struct end_time end = { 0 };

	send(socket, "", 1, MSG_NOSIGNAL);
	while (!waits[WAIT_PROCESS].revents) {
		if (!await_event(waits, &end))
			_exit(0);
		waits[WAIT_MAIN_THREAD].fd = -1;
	}
	send(socket, &end, sizeof(end), MSG_NOSIGNAL);
	_exit(0);
}

static bool receive(const struct timekeeper *keeper, void *data, size_t size)
{
	struct pollfd answer = { .fd = keeper->socket, .events = POLLIN };

	return keeper->connected && poll(&answer, 1, PATIENCE_MS) > 0 &&
	       recv(keeper->socket, data, size, MSG_DONTWAIT) == (ssize_t)size;
}

void timekeeper_init(struct timekeeper *keeper, pid_t watched)
{
	AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, watched, 0);
	int fd_limit = getdtablesize();
	int pair[2];
	char ready;

	*keeper = (struct timekeeper){ 0 };
	if (pidfd < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return;

	AUTO_CLOSE int ours = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	pid_t pid = fork();

	if (pid < 0)
		return;
	if (pid == 0)
		keep_time(watched, pidfd, theirs, fd_limit);
	*keeper = (struct timekeeper){ pid, true, take_fd(&ours) };
	if (!receive(keeper, &ready, 1))
		timekeeper_deinit(keeper);
}

void timekeeper_deinit(struct timekeeper *keeper)
{
	if (keeper->connected)
		close(keeper->socket);
	/* It would end by itself now, unless someone has stopped it. */
	if (keeper->pid && kill(keeper->pid, SIGKILL) == 0)
		waitpid(keeper->pid, NULL, 0);
	*keeper = (struct timekeeper){ 0 };
}

void timekeeper_narrow(const struct timekeeper *keeper, struct end_time *end)
{
	struct end_time seen;

	if (!receive(keeper, &seen, sizeof(seen)))
		return;
	end->to_ns = MIN(end->to_ns, seen.to_ns);
	end->from_ns = MIN(MAX(end->from_ns, seen.from_ns), end->to_ns);
}
