/* Finds the functions, in the shared libraries or, with LIBDW_LINKED, in the program itself. */
#include "record/unwind/library.h"

#include <dlfcn.h>

#include "record/unwind/functions.h"
#include "record/unwind/machine.h"

static bool bind_functions(struct unwind_library *library)
{
#ifdef LIBDW_LINKED
#define BIND(name) library->name = name;
#else
	/* dlsym() also searches the libraries that libdw needs. */
#define BIND(name) library->name = (__typeof__(name) *)dlsym(library->handle, #name);
	library->handle = dlopen("libdw.so.1", RTLD_NOW);
	if (!library->handle)
		return false;
#endif
	UNWIND_FUNCTIONS(BIND)
	UNWIND_OPTIONAL_FUNCTIONS(BIND)
#define AND_BOUND(name) &&library->name
	return true UNWIND_FUNCTIONS(AND_BOUND);
}

struct unwind_library *unwind_library_create(struct error *err)
{
	if (!machine_register_mask()) {
		error_set(err, "stacks can be unwound only by a recorder for x86-64 or arm64");
		return NULL;
	}

	struct unwind_library *library = allocate(1, sizeof(*library), err);

	if (library && (!bind_functions(library) || library->elf_version(EV_CURRENT) == EV_NONE)) {
		error_set(err, "cannot load libdw.so.1, which unwinds stacks; install libdw1 "
			       "(Debian, Ubuntu), elfutils-libs (Fedora) or libelf (Arch)");
		unwind_library_destroy(take_pointer(&library));
	}
	return library;
}

/* The libraries stay loaded: unloading would lose what they keep for each thread. */
void unwind_library_destroy(struct unwind_library *library)
{
	free(library);
}
