/* Calls the stand-in library by linking. It is built as a program, and as a plugin for opener.c. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "tests/hook/gl/standin.h"

#define LINK_STATUS 0x8B82
#define ACTIVE_UNIFORMS 0x8B86

unsigned draw(void);

/* Swaps once, and returns which library did it. */
unsigned draw(void)
{
	static char surface;
	volatile unsigned library = eglSwapBuffers(NULL, &surface);

	return library;
}

static int swap_among_popups(void)
{
	for (unsigned long popup = 2; popup < 1002; popup++) {
		glXSwapBuffers(NULL, 1);
		glXSwapBuffers(NULL, popup);
	}
	return 0;
}

int main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], "popups") == 0)
		return swap_among_popups();

	static char first, second;
	int status, uniforms;

	glLinkProgram(1);
	glGetProgramiv(1, LINK_STATUS, &status);
	glGetProgramiv(1, ACTIVE_UNIFORMS, &uniforms);
	glBufferData(1, 1, NULL, 1);
	glFinish();
	printf("%d %d\n", status, uniforms);

	eglSwapBuffers(NULL, &first);
	eglSwapBuffers(NULL, &second);
	eglSwapBuffersWithDamageKHR(NULL, &first, (int[4]){ 0 }, 1);
	((swap_function *)eglGetProcAddress("eglSwapBuffers"))(NULL, &second);
	eglDestroySurface(NULL, &first);
	eglSwapBuffers(NULL, &first);
	errno = EDOM;
	glXSwapBuffers(NULL, 0x200002);
	printf("errno %d\n", errno);
	printf("%lld\n", (long long)glXSwapBuffersMscOML(NULL, 0x200002, 1LL << 40, 3, 5));
	printf("absent %d\n", !eglGetProcAddress("glFinish"));
	return 0;
}
