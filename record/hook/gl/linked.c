/*
 * The functions that a program reaches by linking.
 *
 * Each is exported only as NAME@FENCELINE_LINKED, a hidden version that is the library's first.
 * glibc binds a reference without a version to the first version, hidden or not, so that old
 * programs keep their old functions; but dlsym skips hidden versions (check_match() in
 * elf/dl-lookup.c). So a program that probes for OpenGL never finds these by mistake.
 */
#include <stdio.h>

#include "record/hook/gl/loader.h"
#include "record/hook/gl/wrappers.h"
#include "record/hook/report.h"

#define MAX_CALL_SITES 1024
#define MAX_PROBES 16

/* The wrapper for all callers, once the function is found in the global scope. */
static void *_Atomic global[GL_FUNCTION_COUNT];

/*
 * A plugin that was opened with RTLD_LOCAL, such as a Python module, may have brought its own
 * OpenGL, and the next plugin another. Their wrappers are remembered for each place that calls.
 */
static struct call_site {
	_Atomic uint64_t key;
	void *_Atomic wrapper;
} call_sites[MAX_CALL_SITES];

/* NULL if the table has no room. An indirect call can reach several functions from one place. */
static struct call_site *find_call_site(enum gl_function function, const void *caller)
{
	uint64_t key = (uint64_t)(uintptr_t)caller * GL_FUNCTION_COUNT + function;

	for (size_t i = 0; i < MAX_PROBES; i++) {
		struct call_site *site = &call_sites[(key + i) % MAX_CALL_SITES];
		uint64_t other = site->key;

		if ((!other && atomic_compare_exchange_strong(&site->key, &other, key)) ||
		    other == key)
			return site;
	}
	return NULL;
}

static void *find_wrapper(enum gl_function function, const void *caller)
{
	void *wrapper = global[function];

	if (wrapper)
		return wrapper;

	struct call_site *site = find_call_site(function, caller);

	if (site && site->wrapper)
		return site->wrapper;

	const char *name = gl_function_name(function);
	void *real = loader_find_next(name);

	if (real) {
		wrapper = gl_wrap(function, real);
		global[function] = wrapper;
		return wrapper;
	}
	real = loader_find_local(caller, name);
	/* After a tail call, the return address is not in the library that made the call. */
	wrapper = gl_wrap(function, real ? real : loader_find_anywhere(name));
	if (site)
		site->wrapper = wrapper;
	return wrapper;
}

/* Only a weak reference can be bound here with nothing behind it. Such a call does nothing. */
#define NOTHING_VOID
#define NOTHING_VALUE(type) (type)0

/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are types and parameter lists */
#define DEFINE_LINKED(function, result, parameters, arguments, action)                    \
	HOOK_EXPORT TYPE_##result fenceline_linked_##function parameters;                 \
	__asm__(".symver fenceline_linked_" #function "," #function "@FENCELINE_LINKED"); \
	TYPE_##result fenceline_linked_##function parameters                              \
	{                                                                                 \
		TYPE_##result(*wrapper) parameters =                                      \
			find_wrapper(ID_##function, __builtin_return_address(0));         \
                                                                                          \
		if (!wrapper)                                                             \
			return NOTHING_##result;                                          \
		RETURN_##result wrapper arguments;                                        \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

GL_FUNCTIONS(DEFINE_LINKED)

/* MangoHud, for one, calls the driver directly and not whatever comes after it. */
static __attribute__((constructor)) void warn_of_library_ahead(void)
{
	const char *preload = getenv("LD_PRELOAD");
	const char *own = preload ? strstr(preload, "libfenceline-hook.so") : NULL;

	if (!own || strcspn(preload, ": ") > (size_t)(own - preload))
		return;

	const char *library = loader_library_ahead("glXSwapBuffers");
	char note[RING_MAX_TEXT];

	if (!library && !(library = loader_library_ahead("eglSwapBuffers")))
		return;
	(void)snprintf(note, sizeof(note),
		       "%s is ahead of the hook in LD_PRELOAD and may hide OpenGL frames from it; "
		       "add it at the end of LD_PRELOAD instead",
		       library);
	report_note(note);
}
