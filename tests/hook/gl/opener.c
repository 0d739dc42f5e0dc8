/*
 * Uses dlopen and dlsym in every way that the hook could disturb, and prints what it finds. It
 * links no OpenGL. Its output must be the same with the hook as without.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/hook/gl/standin.h"

#define RELOADS 12

static void *find(const char *label, void *handle, const char *name)
{
	void *address = dlsym(handle, name);
	const char *error = dlerror();

	printf("%s %s: %s, %s\n", label, name, address ? "found" : "absent",
	       error ? error : "no error");
	return address;
}

static void swap_with(swap_function *swap)
{
	static char surface;

	if (swap)
		printf("library %u\n", swap(NULL, &surface));
}

static void probe(void)
{
	find("default", RTLD_DEFAULT, "no_such_function");
	find("default", RTLD_DEFAULT, "glXGetProcAddressARB");
	swap_with(find("default", RTLD_DEFAULT, "eglSwapBuffers"));
	swap_with(find("next", RTLD_NEXT, "eglSwapBuffers"));
	swap_with(find("program", dlopen(NULL, RTLD_LAZY), "eglSwapBuffers"));
	swap_with(find("libc", dlopen("libc.so.6", RTLD_LAZY), "eglSwapBuffers"));
}

static void draw_in_plugins(void)
{
	void *plugins[] = { dlopen("./libplugin1.so", RTLD_NOW),
			    dlopen("./libplugin2.so", RTLD_LAZY) };

	for (int i = 0; i < 4; i++) {
		unsigned (*draw)(void) = find("plugin", plugins[i % 2], "draw");
		void *(*look)(const char *) = find("plugin", plugins[i % 2], "look_by_default");

		printf("library %u\n", draw());
		swap_with(look("eglSwapBuffers"));
		printf("own scope %d\n", look("draw") == (void *)draw);
	}
}

int main(void)
{
	printf("error at the start %d\n", dlerror() != NULL);
	printf("parent %d\n", getppid() < 0);
	probe();
	for (int i = 0; i < RELOADS; i++) {
		void *library = dlopen(i % 2 ? "./libstandin2.so" : "./libstandin1.so", RTLD_NOW);
		void *(*look_up)(const char *) = find("opened", library, "eglGetProcAddress");

		swap_with(find("opened", library, "eglSwapBuffers"));
		swap_with(look_up("eglSwapBuffers"));
		dlclose(library);
	}
	draw_in_plugins();
	probe();
	dlopen("./libstandin2.so", RTLD_NOW | RTLD_GLOBAL);
	probe();
	return 0;
}
