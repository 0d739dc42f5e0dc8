/* Compiles only if the hook's declarations of OpenGL functions are those of the real headers. */
#define GL_GLEXT_PROTOTYPES
#define GLX_GLXEXT_PROTOTYPES
#define EGL_EGLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glx.h>
#include <GLES2/gl2.h>
#include <GLES2/gl2ext.h>

#include "record/hook/gl/functions.h"

#define COMPARE(name, result, parameters, ...)                                                   \
	_Static_assert(__builtin_types_compatible_p(__typeof__(name), TYPE_##result parameters), \
		       #name);

GL_FUNCTIONS(COMPARE)
_Static_assert(GL_QUERY_COMPILE_STATUS == GL_COMPILE_STATUS, "GL_COMPILE_STATUS");
_Static_assert(GL_QUERY_COMPILE_STATUS == GL_OBJECT_COMPILE_STATUS_ARB, "the same, for ARB");
_Static_assert(GL_QUERY_LINK_STATUS == GL_LINK_STATUS, "GL_LINK_STATUS");
_Static_assert(GL_QUERY_LINK_STATUS == GL_OBJECT_LINK_STATUS_ARB, "the same, for ARB");
