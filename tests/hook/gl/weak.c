/* Swaps if a weak reference says that OpenGL is there. It links none. */
#include <stddef.h>

#include "tests/hook/gl/standin.h"

#pragma weak eglSwapBuffers

int main(void)
{
	return eglSwapBuffers ? (int)eglSwapBuffers(NULL, NULL) : 0;
}
