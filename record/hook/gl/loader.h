/* What the hook asks of the dynamic linker. Nothing here changes errno or leaves a dlerror(). */
#pragma once

#include <stdbool.h>

/* The oldest version of the C library's dlsym, on each architecture where the hook replaces it. */
#if defined(__x86_64__) && defined(__LP64__)
#define DLSYM_VERSION "GLIBC_2.2.5"
#elif defined(__i386__)
#define DLSYM_VERSION "GLIBC_2.0"
#elif defined(__aarch64__)
#define DLSYM_VERSION "GLIBC_2.17"
#endif

typedef void *dlsym_function(void *handle, const char *name);

/* The dlsym that the program would call without the hook: an overlay's, or the C library's. */
dlsym_function *loader_next_dlsym(void);

/* Each of these returns the address of @name, or NULL. @caller is an address in some library. */

/* As that dlsym finds it. */
void *loader_find(void *handle, const char *name);
/* In the global scope, after the hook. */
void *loader_find_next(const char *name);
/* In @caller's library and those that it needs. */
void *loader_find_local(const void *caller, const char *name);
/* In any library, even one that was opened with RTLD_LOCAL. */
void *loader_find_anywhere(const char *name);

/* Whether a search for @name with RTLD_NEXT, made by @caller, would get as far as the hook. */
bool loader_search_reaches_hook(const void *caller, const char *name);
/* The path of the library that offers @name ahead of the hook, or NULL. */
const char *loader_library_ahead(const char *name);
/* Keeps the library that holds @address from being unloaded. */
void loader_keep_library(const void *address);
