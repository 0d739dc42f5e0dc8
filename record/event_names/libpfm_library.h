/*
 * Loads libpfm4 on demand. A static build either defines LIBPFM_LINKED and links the library, or
 * defines LIBPFM_NONE and goes without, as does a build that lacks its headers.
 */
#pragma once

#include <stdbool.h>

#if !defined(LIBPFM_NONE) && __has_include(<perfmon/pfmlib_perf_event.h>)
#define HAVE_LIBPFM 1
#include <perfmon/pfmlib_perf_event.h>

/* clang-format off */
#define LIBPFM_FUNCTIONS(X) \
	X(pfm_initialize) X(pfm_terminate) X(pfm_strerror) X(pfm_get_os_event_encoding) \
	X(pfm_get_pmu_info) X(pfm_get_event_info) X(pfm_get_event_attr_info) X(pfm_get_event_next)
/* clang-format on */
#else
#define HAVE_LIBPFM 0
#define LIBPFM_FUNCTIONS(X)
#endif

struct libpfm {
	void *handle;
	bool ready; /* the library is loaded and initialised, so its functions may be called */
#define LIBPFM_DECLARE(name) __typeof__(name) *(name);
	LIBPFM_FUNCTIONS(LIBPFM_DECLARE)
};

/* Tries to load the library. Returns NULL only when memory runs out. */
struct libpfm *libpfm_create(void);
void libpfm_destroy(struct libpfm *library);
