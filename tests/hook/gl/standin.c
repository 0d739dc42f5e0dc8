/*
 * A stand-in OpenGL library, which prints a line for each swap that reaches it. Its eglSwapBuffers
 * returns STANDIN_ID, so that a caller can tell two builds of it apart.
 */
#include "tests/hook/gl/standin.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifndef STANDIN_ID
#define STANDIN_ID 1
#endif
#define SLOW_US 3000

static unsigned swap(void *display, void *surface)
{
	puts("swap");
	return display != surface ? STANDIN_ID : 0;
}

unsigned eglSwapBuffers(void *display, void *surface)
{
	return swap(display, surface);
}

/* This call goes through the global scope, and so through the hook for a second time. */
unsigned eglSwapBuffersWithDamageKHR(void *display, void *surface, const int *boxes, int count)
{
	return boxes && count ? eglSwapBuffers(display, surface) : 0;
}

unsigned eglDestroySurface(void *display, void *surface)
{
	return display != surface;
}

void glXSwapBuffers(void *display, unsigned long window)
{
	swap(display, &window);
}

int64_t glXSwapBuffersMscOML(void *display, unsigned long window, int64_t msc, int64_t divisor,
			     int64_t rest)
{
	swap(display, &window);
	return msc * divisor + rest;
}

void *eglGetProcAddress(const char *name)
{
	return strcmp(name, "eglSwapBuffers") == 0 ? (void *)swap : NULL;
}

void glLinkProgram(unsigned program)
{
	(void)program;
}

void glGetProgramiv(unsigned program, unsigned query, int *ret)
{
	usleep(SLOW_US);
	*ret = (int)(program + query);
}

void glBufferData(unsigned target, long size, const void *data, unsigned use)
{
	if (target && size && !data && use)
		usleep(SLOW_US);
}

void glFinish(void)
{
	usleep(SLOW_US);
}
