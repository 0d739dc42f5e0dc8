/* The few OpenGL functions that the stand-in library has. */
#pragma once

#include <stdint.h>

typedef unsigned swap_function(void *display, void *surface);

void *eglGetProcAddress(const char *name);
swap_function eglSwapBuffers, eglDestroySurface;
unsigned eglSwapBuffersWithDamageKHR(void *display, void *surface, const int *boxes, int count);
void glXSwapBuffers(void *display, unsigned long window);
int64_t glXSwapBuffersMscOML(void *display, unsigned long window, int64_t msc, int64_t divisor,
			     int64_t rest);
void glLinkProgram(unsigned program);
void glGetProgramiv(unsigned program, unsigned query, int *ret);
void glBufferData(unsigned target, long size, const void *data, unsigned use);
void glFinish(void);
