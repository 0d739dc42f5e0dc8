/* Starts the timekeeper, and takes its one report. */
#include "record/system/timekeeper.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "format/base/file.h"
#include "record/system/clock.h"
#include "record/system/helper.h"
#include "record/system/proc.h"

/* Without an answer by then, the recorder's own bounds stand. */
#define PATIENCE_MS 500

/* How long this process has waited for a CPU so far, or 0 if the kernel does not say. */
static int64_t waited_ns(int schedstat_fd)
{
	char text[128];
	ssize_t size = pread(schedstat_fd, text, sizeof(text), 0);
	struct proc_schedstat times;

	return size > 0 && proc_parse_schedstat((struct bytes){ text, (size_t)size }, &times)
		       ? times.wait_ns
		       : 0;
}

static long count_sleeps(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw;
}

static bool was_stopped(void)
{
	sigset_t pending;

	return sigpending(&pending) == 0 && sigismember(&pending, SIGCONT) == 1;
}

/*
 * If the timekeeper slept exactly once, the end woke it, and all that it can be late by is its wait
 * for a CPU. Otherwise it came too late or was frozen, and knows only that the end is past.
 */
static _Noreturn void keep_time(int pidfd, int socket, int fd_limit)
{
	const int kept[] = { pidfd, socket };
	struct pollfd waits[] = { { .fd = pidfd, .events = POLLIN },
				  { .fd = socket, .events = POLLIN } };

	helper_detach("fenceline-timer", kept, ARRAY_SIZE(kept), fd_limit);

	int schedstat_fd = open("/proc/self/schedstat", O_RDONLY | O_CLOEXEC);

	send(socket, "", 1, MSG_NOSIGNAL);

	int64_t before_ns = waited_ns(schedstat_fd);
	long sleeps = count_sleeps();

	if (poll(waits, ARRAY_SIZE(waits), -1) > 0 && waits[0].revents) {
		struct end_time end = { .to_ns = clock_now_ns() };

		if (count_sleeps() == sleeps + 1 && !was_stopped())
			end.from_ns = end.to_ns - (waited_ns(schedstat_fd) - before_ns);
		send(socket, &end, sizeof(end), MSG_NOSIGNAL);
	}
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
		keep_time(pidfd, theirs, fd_limit);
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
