/* The hook is found from the recorder's own path, so a build folder works like an installation. */
#include "record/presents/launch.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "format/base/file.h"

#define HOOK_FILE "libfenceline-hook.so"
/* What an unset XDG_DATA_DIRS means. Without these the Vulkan loader would find no driver. */
#define DEFAULT_DATA_DIRS "/usr/local/share:/usr/share"

char *launch_find_hook(struct error *err)
{
	static const char *const places[] = { "hook", "../lib/fenceline" };
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	AUTO_FREE char *home = self ? directory_of(self) : NULL;

	if (!home) {
		error_format(err, errno, "cannot find the recorder's own folder, and so the hook");
		return NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		AUTO_BUFFER struct buffer path = { 0 };

		buffer_printf(&path, "%s/%s/" HOOK_FILE, home, places[i]);

		AUTO_FREE char *file = realpath(buffer_string(&path), NULL);
		char *folder = file ? directory_of(file) : NULL;

		if (folder)
			return folder;
	}
	error_format(err, 0, HOOK_FILE " is neither in %s/%s nor in %s/%s", home, places[0], home,
		     places[1]);
	error_add_remedy(err,
			 "copy the build's folder 'hook' next to the recorder, or install both");
	return NULL;
}

static PRINTF_LIKE(3, 4) int add(launch_environment *environment, struct error *err,
				 const char *format, ...)
{
	char **item = ARRAY_PUSH(environment, err);
	va_list arguments;

	if (!item)
		return -1;
	va_start(arguments, format);
	if (vasprintf(item, format, arguments) < 0)
		*item = NULL;
	va_end(arguments);
	return *item ? 0 : error_no_memory(err);
}

/* Puts @first before the list in the variable @name, which is @otherwise if it is unset. */
static int prepend(launch_environment *environment, const char *name, const char *first,
		   const char *otherwise, struct error *err)
{
	const char *rest = getenv(name);

	if (!rest || !*rest)
		rest = otherwise;
	return add(environment, err, "%s=%s%s%s", name, first, *rest ? ":" : "", rest);
}

int launch_environment_init(launch_environment *environment, const struct hook_address *address,
			    struct error *err)
{
	AUTO_FREE char *folder = launch_find_hook(err);
	AUTO_BUFFER struct buffer library = { 0 };

	if (!folder)
		return -1;
	buffer_printf(&library, "%s/" HOOK_FILE, folder);
	/* In first place, the hook is above MangoHud, whose work then does not count as the game's.
	 */
	if (buffer_check(&library, err) < 0 ||
	    prepend(environment, "LD_PRELOAD", buffer_string(&library), "", err) < 0 ||
	    prepend(environment, "XDG_DATA_DIRS", folder, DEFAULT_DATA_DIRS, err) < 0 ||
	    add(environment, err, HOOK_LAYER_VARIABLE "=1") < 0)
		return -1;
	return add(environment, err,
		   HOOK_VARIABLE "=%" PRIx64 ":%" PRIx64 ":%" PRIx64 ":%" PRIx64 ":%" PRIx64,
		   address->socket, address->token, address->fd, address->inode, address->flags);
}

void launch_environment_deinit(launch_environment *environment)
{
	for (size_t i = 0; i < environment->count; i++)
		free(environment->items[i]);
	free((void *)environment->items);
}
