/*
 * A workload whose threads use known amounts of CPU time. Its arguments are steps, run in order:
 *
 *   main NAME MS         the main thread takes NAME and runs until it has used MS
 *   thread NAME MS       a new thread does the same, and exits
 *   churn COUNT MS       COUNT such threads called "churn", one after another
 *   exec NAME MS         a new thread does the same, then runs the remaining steps through exec
 *   orphan NAME MS       a process whose parent has exited does the same
 *   idle COUNT MS        starts COUNT threads that sleep for good, then sleeps for MS
 *   tick COUNT MS        starts COUNT threads that wake every MS, for good
 *   touch PAGES MS       writes to PAGES new pages, then sleeps for MS
 *   await FILE MS        prints "waiting", then sleeps in steps of MS until FILE exists
 *
 * Each thread that burns prints its tid and its own CPU clock, in nanoseconds.
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "format/base/util.h"

struct work {
	const char *text;
	long count;
	long ms;
	char **words; /* of this step and the rest */
};

static void *burn(void *argument)
{
	const struct work *work = argument;
	struct timespec now;
	long long used_ns;

	prctl(PR_SET_NAME, work->text);
	do {
		/* Stay mostly in user mode: reading the clock is a system call. */
		for (volatile int i = 0; i < 20000; i++)
			continue;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
		used_ns = now.tv_sec * NS_PER_S + now.tv_nsec;
	} while (used_ns < work->ms * NS_PER_MS);
	dprintf(STDOUT_FILENO, "%d %lld\n", gettid(), used_ns);
	return NULL;
}

static void *sleep_for_good(void *argument)
{
	pause();
	return argument;
}

static bool sleep_ms(long ms)
{
	return usleep((useconds_t)ms * 1000) == 0;
}

static void *tick_for_good(void *ms)
{
	while (sleep_ms((long)ms))
		continue;
	return NULL;
}

static bool step_main(struct work *work)
{
	return burn(work) == NULL;
}

static bool step_thread(struct work *work)
{
	pthread_t thread;

	return pthread_create(&thread, NULL, burn, work) == 0 && pthread_join(thread, NULL) == 0;
}

static void *burn_and_exec(void *argument)
{
	struct work *work = argument;
	char program[] = "/proc/self/exe";

	burn(work);
	work->words[2] = program;
	execv(program, work->words + 2);
	return NULL;
}

static bool step_exec(struct work *work)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, burn_and_exec, work) == 0)
		pthread_join(thread, NULL);
	return false;
}

static bool step_churn(struct work *work)
{
	work->text = "churn";
	for (long i = 0; i < work->count; i++)
		if (!step_thread(work))
			return false;
	return true;
}

static bool step_orphan(struct work *work)
{
	int ends[2];
	char byte;

	if (pipe(ends) < 0)
		return false;
	if (fork() == 0) {
		if (fork() == 0)
			burn(work);
		_exit(0);
	}
	close(ends[1]);

	AUTO_CLOSE int until_exit = ends[0];

	return wait(NULL) > 0 && read(until_exit, &byte, 1) == 0;
}

static bool start_threads(long count, void *(*run)(void *), void *argument)
{
	for (long i = 0; i < count; i++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, run, argument) != 0)
			return false;
	}
	return true;
}

static bool step_idle(struct work *work)
{
	return start_threads(work->count, sleep_for_good, NULL) && sleep_ms(work->ms);
}

static bool step_tick(struct work *work)
{
	return start_threads(work->count, tick_for_good, (void *)work->ms);
}

static bool step_touch(struct work *work)
{
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	size_t size = (size_t)work->count * page_size;
	char *pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return false;
	madvise(pages, size, MADV_NOHUGEPAGE);
	for (size_t offset = 0; offset < size; offset += page_size)
		pages[offset] = 1;
	return sleep_ms(work->ms);
}

static bool step_await(struct work *work)
{
	dprintf(STDOUT_FILENO, "waiting\n");
	while (access(work->text, F_OK) < 0)
		sleep_ms(work->ms);
	return true;
}

static const struct {
	const char *name;
	bool (*run)(struct work *work);
} steps[] = {
	{ "main", step_main },	   { "thread", step_thread }, { "churn", step_churn },
	{ "orphan", step_orphan }, { "idle", step_idle },     { "touch", step_touch },
	{ "await", step_await },   { "tick", step_tick },     { "exec", step_exec },
};

static bool run_step(char **words)
{
	struct work work = { words[1], strtol(words[1], NULL, 10), strtol(words[2], NULL, 10),
			     words };

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		if (strcmp(steps[i].name, words[0]) == 0)
			return steps[i].run(&work);
	return false;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i += 3) {
		if (argc - i < 3 || !run_step(argv + i)) {
			dprintf(STDERR_FILENO, "burn: step '%s' failed\n", argv[i]);
			return 1;
		}
	}
	return 0;
}
