/*
 * A known chain of calls, for stepper.c. It has a stack frame of every kind that compilers make,
 * and passes through a PLT stub, the loader's resolver, the vDSO and a signal handler.
 */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, visibility("default")))
/* After a call, this keeps it from becoming a jump. It also makes @pointer's memory count. */
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

void leaf(void), aligned(size_t size), sized(size_t size), plain(void), library_calls(void);
int compare(const void *a, const void *b);
void handler(int signal), interrupted(void), start(void);

static volatile size_t unknown_size = 40;

FUNCTION void leaf(void)
{
	USE(0);
}

FUNCTION void aligned(size_t size)
{
	_Alignas(128) char block[128];

	USE(block);
	USE(alloca(size));
	leaf();
	USE(block);
}

FUNCTION void sized(size_t size)
{
	USE(alloca(size));
	aligned(size);
	USE(size);
}

FUNCTION void plain(void)
{
	char block[200];

	sized(unknown_size);
	USE(block);
}

FUNCTION int compare(const void *a, const void *b)
{
	leaf();
	return *(const int *)a - *(const int *)b;
}

FUNCTION void library_calls(void)
{
	int numbers[] = { 3, 1, 2 };
	struct timespec now;

	qsort(numbers, 3, sizeof(*numbers), compare);
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	USE(numbers);
}

FUNCTION void handler(int signal)
{
	leaf();
	USE(signal);
}

FUNCTION void interrupted(void)
{
	kill(getpid(), SIGUSR1);
	USE(0);
}

FUNCTION void start(void)
{
	pid_t self = getpid();

	kill(self, SIGSTOP);
	plain();
#ifndef WITHOUT_LIBRARY
	library_calls();
	interrupted();
#endif
	kill(self, SIGSTOP);
	USE(0);
}

int main(void)
{
	(void)signal(SIGUSR1, handler);
	start();
	return 0;
}
