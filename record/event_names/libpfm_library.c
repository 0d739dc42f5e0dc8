/* Finds libpfm4's functions, in the shared library or in the program itself. */
#include "record/event_names/libpfm_library.h"

#include <dlfcn.h>
#include <stdlib.h>

#if HAVE_LIBPFM
static bool bind_functions(struct libpfm *library)
{
	bool complete = true;

#ifdef LIBPFM_LINKED
#define BIND(name) library->name = name;
#else
#define BIND(name)                                                         \
	library->name = (__typeof__(name) *)dlsym(library->handle, #name); \
	complete = complete && library->name;
	library->handle = dlopen("libpfm.so.4", RTLD_NOW);
	if (!library->handle)
		return false;
#endif
	LIBPFM_FUNCTIONS(BIND)
	return complete;
}
#endif

struct libpfm *libpfm_create(void)
{
	struct libpfm *library = calloc(1, sizeof(*library));

#if HAVE_LIBPFM
	if (library)
		library->ready =
			bind_functions(library) && library->pfm_initialize() == PFM_SUCCESS;
#endif
	return library;
}

void libpfm_destroy(struct libpfm *library)
{
#if HAVE_LIBPFM
	if (library && library->ready)
		library->pfm_terminate();
#endif
	free(library);
}
