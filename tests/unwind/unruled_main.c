/* Calls the functions of unruled.S, for stepper.c. */
#include <signal.h>
#include <unistd.h>

void framed(void (*callee)(void)), frameless(void (*callee)(void));

static __attribute__((noinline)) void leaf(void)
{
	__asm__ volatile("");
}

static __attribute__((noinline)) void outer(void)
{
	framed(leaf);
	frameless(leaf);
	__asm__ volatile("");
}

int main(void)
{
	kill(getpid(), SIGSTOP);
	outer();
	kill(getpid(), SIGSTOP);
	return 0;
}
