/*
 * A workload with known call chains, built without frame pointers. Each argument is a step, and
 * each step that computes takes a fixed amount of its thread's CPU time.
 *
 *   split MS    main > split > heavy > spin for three quarters of MS, and light > spin for the rest
 *   thread MS   a new thread: worker > light > spin
 *   fork MS     a child that does not exec: main > forked > light > spin
 *   sleep MS    main > nap
 *   storm MS    two threads bounce a byte through pipes, and pause ten times in nap for 30 ms
 *   deep MS     spin below more stack than a sample holds
 *   faults N    main > touch, which faults in N pages
 *   jit MS      generated code, named in /tmp/perf-PID.map
 *   clock MS    main > read_clock > the vDSO
 *   await FILE  prints "waiting", and sleeps until FILE exists
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Each stays a function of its own, and the barrier after a call keeps that from being a jump. */
#if defined(__clang__)
#define FUNCTION static __attribute__((noinline))
#else
#define FUNCTION static __attribute__((noipa, optimize("omit-frame-pointer")))
#endif
#define BARRIER() __asm__ volatile("" ::: "memory")

static int64_t now_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int64_t cpu_us(void)
{
	return now_us(CLOCK_THREAD_CPUTIME_ID);
}

static void check(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

FUNCTION void spin(long us)
{
	/* The log must not hold this. It is put together here so that only the stack has it. */
	volatile char secret[32];

	for (size_t i = 0; i < sizeof(secret); i++)
		secret[i] = (char)('A' + i * 7 % 26);
	for (int64_t end = cpu_us() + us; cpu_us() < end;)
		for (int i = 0; i < 200000; i++)
			BARRIER();
}

FUNCTION void heavy(long us)
{
	spin(us);
	BARRIER();
}

FUNCTION void light(long us)
{
	spin(us);
	BARRIER();
}

FUNCTION void split(long ms)
{
	heavy(ms * 750);
	light(ms * 250);
	BARRIER();
}

FUNCTION void *worker(void *ms)
{
	light(*(long *)ms * 1000);
	return NULL;
}

FUNCTION void thread(long ms)
{
	pthread_t id;

	check(pthread_create(&id, NULL, worker, &ms) == 0, "pthread_create");
	pthread_join(id, NULL);
}

FUNCTION void forked(long ms)
{
	pid_t child = fork();

	if (child == 0) {
		light(ms * 1000);
		_exit(0);
	}
	check(child > 0 && waitpid(child, NULL, 0) == child, "fork");
}

FUNCTION void nap(long ms)
{
	usleep((useconds_t)ms * 1000);
	BARRIER();
}

FUNCTION void *echo(void *argument)
{
	const int *fds = argument;
	char byte;

	while (read(fds[0], &byte, 1) == 1)
		check(write(fds[3], &byte, 1) == 1, "write");
	return NULL;
}

FUNCTION void storm(long ms)
{
	int fds[4];
	pthread_t id;
	char byte = 0;

	check(pipe(fds) == 0 && pipe(fds + 2) == 0 && pthread_create(&id, NULL, echo, fds) == 0,
	      "storm");
	for (int round = 0; round < 10; round++) {
		for (int64_t end = cpu_us() + ms * 100; cpu_us() < end;)
			check(write(fds[1], &byte, 1) == 1 && read(fds[2], &byte, 1) == 1, "pipe");
		nap(30);
	}
	close(fds[1]);
	pthread_join(id, NULL);
}

FUNCTION void deep(long ms)
{
	char room[100000];

	__asm__ volatile("" : : "r"(room) : "memory");
	heavy(ms * 1000);
	BARRIER();
}

FUNCTION void touch(long count)
{
	size_t size = (size_t)sysconf(_SC_PAGESIZE);
	char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(page != MAP_FAILED, "mmap");
	for (long i = 0; i < count; i++) {
		*(volatile char *)page = 1;
		madvise(page, size, MADV_DONTNEED);
	}
}

FUNCTION void jit(long ms)
{
#if defined(__aarch64__) /* subs x0, x0, 1; b.ne back; ret */
	static const uint32_t code[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#else /* dec %rdi; jnz back; ret */
	static const uint8_t code[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#endif
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void (*generated)(long);
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	check(page != MAP_FAILED && map, "jit");
	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	memcpy((void *)&generated, (void *)&page, sizeof(generated));
	fprintf(map, "%lx %zx generated loop\n", (unsigned long)page, sizeof(code));
	fclose(map);
	for (int64_t end = cpu_us() + ms * 1000; cpu_us() < end;)
		generated(200000);
	unlink(path);
}

FUNCTION void read_clock(long ms)
{
	for (int64_t end = cpu_us() + ms * 1000; cpu_us() < end;)
		for (int i = 0; i < 10000; i++)
			now_us(CLOCK_MONOTONIC);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long amount);
	} steps[] = { { "split", split },  { "thread", thread }, { "fork", forked },
		      { "sleep", nap },	   { "storm", storm },	 { "deep", deep },
		      { "faults", touch }, { "jit", jit },	 { "clock", read_clock } };

	for (int i = 1; i + 1 < argc; i += 2) {
		for (size_t k = 0; k < sizeof(steps) / sizeof(steps[0]); k++)
			if (strcmp(argv[i], steps[k].name) == 0)
				steps[k].run(strtol(argv[i + 1], NULL, 10));
		if (strcmp(argv[i], "await") != 0)
			continue;
		puts("waiting");
		fflush(stdout);
		while (access(argv[i + 1], F_OK) != 0)
			usleep(5000);
	}
	return 0;
}
