/*
 * A library of the usual kind, which replaces functions and finds the originals with RTLD_NEXT.
 * With SWAP_LIMIT set it ends the program after that many swaps, since glxgears never stops.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/hook/gl/standin.h"

void *look_by_default(const char *name);

void *look_by_default(const char *name)
{
	void *volatile address = dlsym(RTLD_DEFAULT, name);

	return address;
}

/* If RTLD_NEXT had lost its meaning, this would find itself and recurse. */
pid_t getppid(void)
{
	pid_t (*next)(void) = dlsym(RTLD_NEXT, "getppid");

	return -1 - next();
}

void glXSwapBuffers(void *display, unsigned long window)
{
	static long swaps;
	__typeof__(glXSwapBuffers) *next = dlsym(RTLD_NEXT, "glXSwapBuffers");
	const char *limit = getenv("SWAP_LIMIT");

	next(display, window);
	if (limit && ++swaps == strtol(limit, NULL, 10))
		_exit(0);
}
