/*
 * The OpenGL, GLX and EGL functions that the hook wraps. Their types are written out, because the
 * packages with the real headers bring in Mesa; tests/hook/gl/prototypes.c compares the two.
 *
 * A row is X(NAME, RESULT, PARAMETERS, ARGUMENTS, ACTION). RESULT is VOID or VALUE(TYPE), and
 * wrappers.c defines the actions.
 */
#pragma once

#include <stdint.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the libraries' names */
typedef struct _XDisplay *x_display;
typedef struct __GLsync *gl_sync;
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
typedef void (*gl_pointer)(void);

#define GL_QUERY_COMPILE_STATUS 0x8B81
#define GL_QUERY_LINK_STATUS 0x8B82

/* clang-format off */
#define GL_FUNCTIONS(X) \
	X(glXGetProcAddress, VALUE(gl_pointer), (const unsigned char *name), (name), LOOK_UP) \
	X(glXGetProcAddressARB, VALUE(gl_pointer), (const unsigned char *name), (name), LOOK_UP) \
	X(eglGetProcAddress, VALUE(gl_pointer), (const char *name), (name), LOOK_UP) \
	\
	X(glXSwapBuffers, VOID, (x_display display, unsigned long window), \
	  (display, window), SWAP_GLX) \
	X(glXSwapBuffersMscOML, VALUE(int64_t), \
	  (x_display display, unsigned long window, int64_t msc, int64_t divisor, int64_t rest), \
	  (display, window, msc, divisor, rest), SWAP_GLX) \
	X(eglSwapBuffers, VALUE(unsigned), (void *display, void *surface), \
	  (display, surface), SWAP_EGL) \
	X(eglSwapBuffersWithDamageKHR, VALUE(unsigned), \
	  (void *display, void *surface, const int32_t *boxes, int32_t count), \
	  (display, surface, boxes, count), SWAP_EGL) \
	X(eglSwapBuffersWithDamageEXT, VALUE(unsigned), \
	  (void *display, void *surface, const int32_t *boxes, int32_t count), \
	  (display, surface, boxes, count), SWAP_EGL) \
	X(eglDestroySurface, VALUE(unsigned), (void *display, void *surface), \
	  (display, surface), FORGET_SURFACE) \
	\
	X(glCompileShader, VOID, (unsigned shader), (shader), COMPILE) \
	X(glCompileShaderARB, VOID, (unsigned shader), (shader), COMPILE) \
	X(glLinkProgram, VOID, (unsigned program), (program), COMPILE) \
	X(glLinkProgramARB, VOID, (unsigned program), (program), COMPILE) \
	X(glCreateShaderProgramv, VALUE(unsigned), \
	  (unsigned type, int count, const char *const *texts), (type, count, texts), COMPILE) \
	X(glProgramBinary, VOID, (unsigned program, unsigned format, const void *data, int size), \
	  (program, format, data, size), COMPILE) \
	X(glProgramBinaryOES, VOID, (unsigned program, unsigned format, const void *data, int size), \
	  (program, format, data, size), COMPILE) \
	X(glProgramStringARB, VOID, (unsigned target, unsigned format, int size, const void *text), \
	  (target, format, size, text), COMPILE) \
	X(glSpecializeShader, VOID, \
	  (unsigned shader, const char *entry, unsigned count, const unsigned *ids, \
	   const unsigned *values), (shader, entry, count, ids, values), COMPILE) \
	X(glGetShaderiv, VOID, (unsigned shader, unsigned query, int *ret), \
	  (shader, query, ret), COMPILE_STATUS) \
	X(glGetProgramiv, VOID, (unsigned program, unsigned query, int *ret), \
	  (program, query, ret), COMPILE_STATUS) \
	X(glGetObjectParameterivARB, VOID, (unsigned object, unsigned query, int *ret), \
	  (object, query, ret), COMPILE_STATUS) \
	\
	GL_BUFFER_STORAGE(X, glBufferData) \
	GL_BUFFER_STORAGE(X, glBufferDataARB) \
	GL_BUFFER_STORAGE(X, glBufferStorage) \
	GL_BUFFER_STORAGE(X, glBufferStorageEXT) \
	GL_BUFFER_STORAGE(X, glNamedBufferData) \
	GL_BUFFER_STORAGE(X, glNamedBufferStorage) \
	X(glTexImage2D, VOID, \
	  (unsigned target, int level, int layout, int w, int h, int border, unsigned format, \
	   unsigned type, const void *data), \
	  (target, level, layout, w, h, border, format, type, data), ALLOCATE) \
	X(glTexImage3D, VOID, \
	  (unsigned target, int level, int layout, int w, int h, int d, int border, \
	   unsigned format, unsigned type, const void *data), \
	  (target, level, layout, w, h, d, border, format, type, data), ALLOCATE) \
	X(glCompressedTexImage2D, VOID, \
	  (unsigned target, int level, unsigned layout, int w, int h, int border, int size, \
	   const void *data), (target, level, layout, w, h, border, size, data), ALLOCATE) \
	X(glCompressedTexImage3D, VOID, \
	  (unsigned target, int level, unsigned layout, int w, int h, int d, int border, int size, \
	   const void *data), (target, level, layout, w, h, d, border, size, data), ALLOCATE) \
	GL_STORAGE_2D(X, glTexStorage2D) \
	GL_STORAGE_2D(X, glTextureStorage2D) \
	GL_STORAGE_2D(X, glRenderbufferStorageMultisample) \
	GL_STORAGE_3D(X, glTexStorage3D) \
	GL_STORAGE_3D(X, glTextureStorage3D) \
	X(glRenderbufferStorage, VOID, (unsigned target, unsigned layout, int w, int h), \
	  (target, layout, w, h), ALLOCATE) \
	\
	X(glFinish, VOID, (void), (), WAIT_GPU) \
	X(glXWaitGL, VOID, (void), (), WAIT_GPU) \
	X(eglWaitGL, VALUE(unsigned), (void), (), WAIT_GPU) \
	X(eglWaitClient, VALUE(unsigned), (void), (), WAIT_GPU) \
	X(glClientWaitSync, VALUE(unsigned), (gl_sync fence, unsigned flags, uint64_t limit_ns), \
	  (fence, flags, limit_ns), WAIT_GPU) \
	X(eglClientWaitSync, VALUE(int32_t), \
	  (void *display, void *fence, int32_t flags, uint64_t limit_ns), \
	  (display, fence, flags, limit_ns), WAIT_GPU) \
	X(eglClientWaitSyncKHR, VALUE(int32_t), \
	  (void *display, void *fence, int32_t flags, uint64_t limit_ns), \
	  (display, fence, flags, limit_ns), WAIT_GPU) \
	X(glMapBuffer, VALUE(void *), (unsigned target, unsigned mode), (target, mode), WAIT_GPU) \
	X(glMapBufferRange, VALUE(void *), (unsigned target, long from, long size, unsigned mode), \
	  (target, from, size, mode), WAIT_GPU) \
	X(glReadPixels, VOID, \
	  (int x, int y, int w, int h, unsigned format, unsigned type, void *ret), \
	  (x, y, w, h, format, type, ret), WAIT_GPU) \
	\
	X(glXWaitVideoSyncSGI, VALUE(int), (int divisor, int rest, unsigned *ret), \
	  (divisor, rest, ret), WAIT_DISPLAY) \
	X(glXWaitForMscOML, VALUE(int), \
	  (x_display display, unsigned long window, int64_t until, int64_t divisor, int64_t rest, \
	   int64_t *ust, int64_t *msc, int64_t *sbc), \
	  (display, window, until, divisor, rest, ust, msc, sbc), WAIT_DISPLAY) \
	X(glXWaitForSbcOML, VALUE(int), \
	  (x_display display, unsigned long window, int64_t until, int64_t *ust, int64_t *msc, \
	   int64_t *sbc), (display, window, until, ust, msc, sbc), WAIT_DISPLAY)

#define GL_BUFFER_STORAGE(X, name) \
	X(name, VOID, (unsigned target, long size, const void *data, unsigned use), \
	  (target, size, data, use), ALLOCATE)
#define GL_STORAGE_2D(X, name) \
	X(name, VOID, (unsigned target, int count, unsigned layout, int w, int h), \
	  (target, count, layout, w, h), ALLOCATE)
#define GL_STORAGE_3D(X, name) \
	X(name, VOID, (unsigned target, int count, unsigned layout, int w, int h, int d), \
	  (target, count, layout, w, h, d), ALLOCATE)
/* clang-format on */

/* TYPE_##RESULT is a row's result type, and RETURN_##RESULT goes before a call to pass it on. */
#define TYPE_VOID void
#define TYPE_VALUE(type) type
#define RETURN_VOID
#define RETURN_VALUE(type) return

#define GL_FUNCTION_ID(name, ...) ID_##name,
enum gl_function {
	GL_FUNCTIONS(GL_FUNCTION_ID) GL_FUNCTION_COUNT
};
