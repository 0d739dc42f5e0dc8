/*
 * Reports through fenceline.h in the ways that strain the hook's ring. Its arguments are steps,
 * which it takes in order: `reporter marks=3 close marks=2`. STEPS lists them.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

#include "record/hook/fenceline.h"
#include "record/hook/ring.h"
#include "tests/unit/support/random.h"

static char **later_steps;
static atomic_long count;
static atomic_bool is_done;
static pthread_barrier_t barrier;

static void require(bool condition, const char *what)
{
	if (!condition) {
		perror(what);
		_exit(1);
	}
}

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static void marks(long n)
{
	for (long i = 0; i < n; i++) {
		errno = EDOM;
		fenceline_mark("mark");
		require(errno == EDOM, "errno has changed");
		count++;
	}
}

/* NULL without a recorder. */
static struct ring *find_ring(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	struct ring *ring = NULL;
	char line[512];

	while (maps && fgets(line, sizeof(line), maps))
		if (strstr(line, "fenceline-ring"))
			ring = (struct ring *)(uintptr_t)strtoull(line, NULL, 16);
	require(maps && fclose(maps) == 0, "the list of mappings");
	return ring;
}

/* Writes presents as the hook would, into the ring that an earlier report has made. */
static void presents(long n)
{
	struct ring *ring = find_ring();

	for (long i = 0; ring && i < n; i++) {
		struct ring_entry entry = { .type = RING_PRESENT,
					    .text_size = 3,
					    .tid = gettid(),
					    .ts_ns = now_ns(),
					    .start_ns = UNKNOWN };

		ring_write(ring, &entry, "egl");
		entry.start_ns = entry.ts_ns;
		entry.ts_ns = now_ns();
		ring_write(ring, &entry, "egl");
	}
}

static void frames(long n)
{
	for (long i = 0; i < n; i++)
		fenceline_frame();
}

static void sleep_ms(long ms)
{
	usleep((useconds_t)ms * 1000);
}

static void print_count(long unused)
{
	(void)unused;
	dprintf(STDOUT_FILENO, "%ld\n", (long)count);
}

/* Prints the time, and reports just after it. */
static void print_time(long unused)
{
	(void)unused;
	dprintf(STDOUT_FILENO, "%lld\n", (long long)now_ns());
	fenceline_mark("time");
}

/* Says that it is here, and waits for a byte. */
static void meet(long unused)
{
	char byte;

	(void)unused;
	require(dprintf(STDOUT_FILENO, "here\n") > 0 && read(STDIN_FILENO, &byte, 1) == 1, "meet");
}

static void wait_for_children(void)
{
	for (int status; wait(&status) > 0;)
		require(status == 0, "a child");
}

/* Each child marks and presents once, and ends without running destructors. */
static void children(long n)
{
	for (long i = 0; i < n; i++) {
		pid_t pid = fork();

		require(pid >= 0, "fork");
		if (pid == 0) {
			fenceline_mark("child");
			presents(1);
			_exit(0);
		}
	}
	wait_for_children();
}

static void *mark_and_stay(void *unused)
{
	prctl(PR_SET_NAME, "worker", 0L, 0L, 0L);
	pthread_barrier_wait(&barrier);
	marks(100);
	pthread_barrier_wait(&barrier);
	while (!is_done)
		pause();
	return unused;
}

/* The threads report at the same moment, and stay until the process ends. */
static void threads(long n)
{
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, (unsigned)n + 1);
	for (long i = 0; i < n; i++)
		require(pthread_create(&thread, NULL, mark_and_stay, NULL) == 0, "pthread_create");
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
}

static void *mark_until_done(void *unused)
{
	while (!is_done) {
		marks(10);
		usleep(100);
	}
	return unused;
}

static void children_beside_a_thread(long n)
{
	pthread_t thread;

	require(pthread_create(&thread, NULL, mark_until_done, NULL) == 0, "pthread_create");
	children(n);
	is_done = true;
	pthread_join(thread, NULL);
}

static void *mark_while_cancelled(void *unused)
{
	pthread_cancel(pthread_self());
	marks(1);
	pthread_testcancel();
	return unused;
}

static void cancelled_thread(long unused)
{
	pthread_t thread;
	void *result;

	(void)unused;
	require(pthread_create(&thread, NULL, mark_while_cancelled, NULL) == 0 &&
			pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED,
		"the cancelled thread");
}

static void on_alarm(int signal)
{
	(void)signal;
	fenceline_mark("mark");
	count++;
}

static void marks_under_signals(long n)
{
	struct itimerval often = { { 0, 100 }, { 0, 100 } };

	marks(1); /* the first call looks for the hook, which a handler may not do */
	require(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL) == 0 &&
			setitimer(ITIMER_REAL, &often, NULL) == 0,
		"the timer");
	marks(n);
	require(signal(SIGALRM, SIG_IGN) != SIG_ERR, "signal");
}

/* The numbers are then given to other things, which must receive nothing. */
static void close_descriptors(long unused)
{
	(void)unused;
	for (int fd = 3; fd < 256; fd++)
		require(dup2(STDOUT_FILENO, fd) == fd, "dup2");
}

static void exec_self(long unused)
{
	(void)unused;
	execv("/proc/self/exe", later_steps - 1);
	require(false, "exec");
}

static void limit_file_size(long bytes)
{
	require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ (rlim_t)bytes, (rlim_t)bytes }) == 0,
		"setrlimit");
}

/* Runs the remaining arguments as a command to which perf_event is denied, as on Debian. */
static void exec_without_perf(long unused)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(filter), filter };

	(void)unused;
	require(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
			prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program) == 0,
		"seccomp");
	execv(later_steps[0], later_steps);
	require(false, "exec");
}

/* As a wild pointer would, in the entries and now and then in the positions. */
static void scribble(long seed)
{
	struct random random = { (uint64_t)seed };
	struct ring *ring = find_ring();

	require(ring, "no ring");
	for (int i = 0; i < 200; i++) {
		uint32_t head = ring->head;
		uint64_t junk = random_bits(&random, 64);

		marks(20);
		ring_copy_in(ring, head + (uint32_t)random_below(&random, 1400), &junk,
			     sizeof(junk));
		if (seed % 2 && i > 100)
			random_fill(&random, ring, offsetof(struct ring, data));
	}
}

/* As a thread would that was killed in the middle of an entry. */
static void abandon_entry(long unused)
{
	struct ring *ring = find_ring();

	(void)unused;
	require(ring, "no ring");
	ring->head += sizeof(struct ring_entry);
}

static const struct {
	const char *name;
	void (*take)(long number);
} STEPS[] = {
	{ "marks", marks },
	{ "frames", frames },
	{ "presents", presents },
	{ "sleep", sleep_ms },
	{ "count", print_count },
	{ "time", print_time },
	{ "meet", meet },
	{ "children", children },
	{ "threads", threads },
	{ "children-beside-thread", children_beside_a_thread },
	{ "cancel", cancelled_thread },
	{ "signals", marks_under_signals },
	{ "close", close_descriptors },
	{ "exec", exec_self },
	{ "file-limit", limit_file_size },
	{ "no-perf", exec_without_perf },
	{ "scribble", scribble },
	{ "abandon", abandon_entry },
};

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		size_t size = strcspn(argv[i], "="), k = 0;

		while (k < ARRAY_SIZE(STEPS) &&
		       (strncmp(argv[i], STEPS[k].name, size) != 0 || STEPS[k].name[size]))
			k++;
		require(k < ARRAY_SIZE(STEPS), argv[i]);
		later_steps = argv + i + 1;
		STEPS[k].take(argv[i][size] ? strtol(argv[i] + size + 1, NULL, 10) : 0);
	}
	return 0;
}
