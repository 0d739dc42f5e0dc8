/* Wrappers that report a call and pass it on to the function that the program asked for. */
#pragma once

#include <stdbool.h>

#include "record/hook/gl/functions.h"

/*
 * The function called @name, or GL_FUNCTION_COUNT. It calls nothing in the C library, which a
 * sanitizer that is still starting may have replaced.
 */
enum gl_function gl_function_named(const char *name);
const char *gl_function_name(enum gl_function function);

/* A function that reports its calls and makes them to @real; NULL if @real is. */
void *gl_wrap(enum gl_function function, void *real);

/* Whether this thread is inside a reported call, and whether any thread has begun a swap. */
bool gl_is_in_call(void);
bool gl_has_swapped(void);
