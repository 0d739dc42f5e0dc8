/*
 * One name can stand for several functions in a process. For example, ANGLE has an eglSwapBuffers
 * that calls the system's, and an overlay has one too. With one pointer to "the real function", a
 * call would reach the wrong library or recurse for ever. So each name has several wrappers, and
 * each wrapper is bound for good to the first function that needs it.
 *
 * A call can therefore pass through several wrappers, and only the outermost reports it. That also
 * leaves out what an overlay compiles and allocates inside the program's swap.
 */
#include "record/hook/gl/wrappers.h"

#include "record/hook/gl/loader.h"
#include "record/hook/gl/surfaces.h"
#include "record/hook/report.h"

#define SLOTS 8
/* clang-format off */
#define EACH_SLOT(X, ...) \
	X(0, __VA_ARGS__) X(1, __VA_ARGS__) X(2, __VA_ARGS__) X(3, __VA_ARGS__) \
	X(4, __VA_ARGS__) X(5, __VA_ARGS__) X(6, __VA_ARGS__) X(7, __VA_ARGS__)
/* clang-format on */

static void *_Atomic bound[GL_FUNCTION_COUNT][SLOTS];
static _Thread_local bool is_in_call;
static _Atomic bool has_swapped;

bool gl_is_in_call(void)
{
	return is_in_call;
}

bool gl_has_swapped(void)
{
	return has_swapped;
}

static bool enter_call(void)
{
	if (is_in_call || !hook_is_active())
		return false;
	is_in_call = true;
	return true;
}

struct swap {
	const char *api; /* NULL if it is not reported */
	int64_t swapchain, called_ns;
};

static struct swap swap_begin(const char *api, uintptr_t surface)
{
	if (!enter_call())
		return (struct swap){ 0 };
	has_swapped = true;

	int64_t swapchain = surface_number(surface);

	return (struct swap){ api, swapchain, report_present_call(api, swapchain) };
}

static void swap_end(const struct swap *swap)
{
	if (!swap->api)
		return;
	report_present_return(swap->api, swap->swapchain, swap->called_ns);
	is_in_call = false;
}

static struct hook_span span_begin(bool is_wanted, enum span_kind kind, const char *name)
{
	if (!is_wanted || !enter_call())
		return (struct hook_span){ 0 };
	return report_span_begin(kind, name, UNKNOWN);
}

static void span_end(const struct hook_span *span)
{
	if (!span->name)
		return;
	report_span_end(span);
	is_in_call = false;
}

/* A driver that compiles on another thread makes the program wait when it asks for the result. */
static bool waits_for_compiler(unsigned query)
{
	return query == GL_QUERY_COMPILE_STATUS || query == GL_QUERY_LINK_STATUS;
}

static gl_pointer wrap_named(const char *name, gl_pointer real)
{
	enum gl_function function = gl_function_named(name);

	return function == GL_FUNCTION_COUNT ? real : (gl_pointer)gl_wrap(function, (void *)real);
}

/* The actions of functions.h. Each stands before the real call, and uses the row's parameters. */
#define SWAP(api, surface) \
	AUTO(swap_end) __attribute__((unused)) const struct swap swap = swap_begin(api, surface);
#define SPAN(is_wanted, kind, label) \
	AUTO(span_end)               \
	__attribute__((unused)) const struct hook_span span = span_begin(is_wanted, kind, label);
#define SWAP_GLX(label) SWAP(PRESENT_GLX, window)
#define SWAP_EGL(label) SWAP(PRESENT_EGL, (uintptr_t)surface)
#define FORGET_SURFACE(label) surface_forget((uintptr_t)surface);
#define COMPILE(label) SPAN(true, SPAN_COMPILE, label)
#define COMPILE_STATUS(label) SPAN(waits_for_compiler(query), SPAN_COMPILE, label)
#define ALLOCATE(label) SPAN(true, SPAN_ALLOCATE, label)
#define WAIT_GPU(label) SPAN(true, SPAN_WAIT_GPU, label)
#define WAIT_DISPLAY(label) SPAN(true, SPAN_WAIT_DISPLAY, label)
#define LOOK_UP(label) return wrap_named((const char *)name, real(name));

/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are types and parameter lists */
#define DEFINE_WRAPPER(slot, function, type, pass_on, parameters, arguments, action) \
	static type wrapper_##function##_##slot parameters                           \
	{                                                                            \
		type(*real) parameters = bound[ID_##function][slot];                 \
		action(#function) pass_on real arguments;                            \
	}
#define DEFINE_WRAPPERS(function, result, parameters, arguments, action)                           \
	EACH_SLOT(DEFINE_WRAPPER, function, TYPE_##result, RETURN_##result, parameters, arguments, \
		  action)
/* NOLINTEND(bugprone-macro-parentheses) */

GL_FUNCTIONS(DEFINE_WRAPPERS)

#define WRAPPER_ADDRESS(slot, function) (void *)wrapper_##function##_##slot,
#define FUNCTION_ROW(function, ...) { #function, { EACH_SLOT(WRAPPER_ADDRESS, function) } },

static const struct {
	const char *name;
	void *wrappers[SLOTS];
} functions[GL_FUNCTION_COUNT] = { GL_FUNCTIONS(FUNCTION_ROW) };

static bool is_same_text(const char *a, const char *b)
{
	for (; *a && *a == *b; a++)
		b++;
	return *a == *b;
}

enum gl_function gl_function_named(const char *name)
{
	if (!name || (*name != 'g' && *name != 'e'))
		return GL_FUNCTION_COUNT;

	enum gl_function function = 0;

	while (function < GL_FUNCTION_COUNT && !is_same_text(name, functions[function].name))
		function++;
	return function;
}

const char *gl_function_name(enum gl_function function)
{
	return functions[function].name;
}

void *gl_wrap(enum gl_function function, void *real)
{
	for (size_t slot = 0; real && slot < SLOTS; slot++) {
		void *wrapper = functions[function].wrappers[slot], *other = NULL;

		if (atomic_compare_exchange_strong(&bound[function][slot], &other, real)) {
			/* Loaded again at another address, the library would use up the slots. */
			loader_keep_library(real);
			return wrapper;
		}
		if (other == real || wrapper == real)
			return wrapper;
	}
	if (real)
		report_note("too many libraries offer the same OpenGL function, so some of its "
			    "calls are missing");
	return real;
}
