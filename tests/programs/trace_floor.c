/*
 * The least that any recorder of ring pages must do: it enables events in an instance of its own,
 * reads the pages while a command runs, and discards them. The buffer and clock are set as the
 * recorder sets them. It ends with a line of counts on standard error.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "format/base/util.h"

#define USAGE "usage: trace_floor SYSTEM:EVENT... -- COMMAND [ARG...]"
#define TRACEFS "/sys/kernel/tracing"
#define MAX_CPUS 1024
#define PERIOD_MS 100
#define BATCH_PAGES 16

struct floor {
	int dir;
	size_t cpus;
	struct iovec pages[BATCH_PAGES];
	struct pollfd waits[1 + MAX_CPUS]; /* the signals, then each CPU's pages */
};

static bool set(const struct floor *f, const char *file, const char *text)
{
	AUTO_CLOSE int fd = openat(f->dir, file, O_WRONLY | O_APPEND | O_CLOEXEC);

	if (fd >= 0 && write(fd, text, strlen(text)) >= 0)
		return true;
	warn("cannot set %s to %s", file, text);
	return false;
}

static int open_cpu_file(const struct floor *f, size_t cpu, const char *file)
{
	char path[64];

	snprintf(path, sizeof(path), "per_cpu/cpu%zu/%s", cpu, file);
	return openat(f->dir, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* A change of record-cmd reaches the enabled events of every instance. */
static bool nobody_traces(void)
{
	bool nobody = true;
	glob_t found;

	if (glob(TRACEFS "{,/instances/*}/events/enable", GLOB_BRACE, NULL, &found) != 0)
		return false;
	for (size_t i = 0; nobody && i < found.gl_pathc; i++) {
		AUTO_CLOSE int fd = open(found.gl_pathv[i], O_RDONLY | O_CLOEXEC);
		char state;

		nobody = read(fd, &state, 1) == 1 && state == '0';
	}
	globfree(&found);
	return nobody;
}

static bool set_up(struct floor *f, char **events, char **end)
{
	if (!set(f, "tracing_on", "0") || !set(f, "trace_clock", "mono") ||
	    !set(f, "buffer_size_kb", "2048") || !set(f, "buffer_percent", "25") ||
	    (nobody_traces() && !set(f, "trace_options", "norecord-cmd")))
		return false;
	for (; events < end; events++) {
		if (!set(f, "set_event", *events))
			return false;
	}
	for (int fd; f->cpus < MAX_CPUS && (fd = open_cpu_file(f, f->cpus, "trace_pipe_raw")) >= 0;)
		f->waits[++f->cpus] = (struct pollfd){ .fd = fd, .events = POLLIN };
	return set(f, "tracing_on", "1");
}

static void drain(const struct floor *f)
{
	ssize_t batch_size = (ssize_t)(BATCH_PAGES * f->pages[0].iov_len);

	for (size_t i = 1; i <= f->cpus; i++) {
		while (readv(f->waits[i].fd, f->pages, BATCH_PAGES) == batch_size)
			continue;
	}
}

static unsigned long long sum_statistic(const struct floor *f, const char *key)
{
	unsigned long long sum = 0;

	for (size_t cpu = 0; cpu < f->cpus; cpu++) {
		AUTO_CLOSE int fd = open_cpu_file(f, cpu, "stats");
		char text[1024] = "";
		const char *line = read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, key) : NULL;

		if (line)
			sum += strtoull(line + strlen(key), NULL, 10);
	}
	return sum;
}

static bool run(struct floor *f, char **command)
{
	posix_spawnattr_t attributes;
	int status;
	pid_t pid;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK); /* an empty one */
	errno = posix_spawnp(&pid, command[0], NULL, &attributes, command, environ);
	if (errno) {
		warn("cannot run %s", command[0]);
		return false;
	}
	while (poll(f->waits, 1 + f->cpus, PERIOD_MS) >= 0 && !f->waits[0].revents)
		drain(f);
	kill(pid, SIGTERM); /* in case the signal was not its end */
	if (waitpid(pid, &status, 0) < 0 || !set(f, "tracing_on", "0"))
		return false;
	drain(f);
	fprintf(stderr, "%llu events, %llu lost\n", sum_statistic(f, "\nread events:"),
		sum_statistic(f, "\noverrun:") + sum_statistic(f, "\ndropped events:"));
	return status == 0;
}

int main(int argc, char **argv)
{
	char **dashes = argv + 1;
	char path[64];
	sigset_t signals;

	while (*dashes && strcmp(*dashes, "--") != 0)
		dashes++;
	if (dashes + 1 >= argv + argc)
		errx(2, USAGE);
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	struct floor f = { .waits[0] = { signalfd(-1, &signals, SFD_CLOEXEC), POLLIN, 0 } };

	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	AUTO_FREE char *page = malloc(page_size);

	if (!page)
		err(1, "cannot allocate a page");
	for (size_t i = 0; i < BATCH_PAGES; i++)
		f.pages[i] = (struct iovec){ page, page_size };
	snprintf(path, sizeof(path), TRACEFS "/instances/trace-floor-%d", getpid());
	if (f.waits[0].fd < 0 || mkdir(path, 0700) < 0)
		err(1, "cannot create %s", path);
	f.dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	bool succeeded = set_up(&f, argv + 1, dashes) && run(&f, dashes + 1);

	for (size_t i = 1; i <= f.cpus; i++)
		close(f.waits[i].fd);
	close_fd(&f.dir);
	if (rmdir(path) < 0)
		err(1, "cannot remove %s", path);
	return !succeeded;
}
