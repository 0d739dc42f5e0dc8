/* A connector is a folder such as /sys/class/drm/card0-DP-1, beside that of its card. */
#include "record/trace/display.h"

#include <stdio.h>
#include <unistd.h>

#include "format/gpu/display.h"
#include "record/system/machine.h"

/* The device behind the connector at @path, by the name that job events give it; else empty. */
static void read_device(const char *path, char ret[NAME_MAX + 1])
{
	char link[PATH_MAX], target[PATH_MAX] = "";
	const char *dash = strchr(strrchr(path, '/'), '-');

	snprintf(link, sizeof(link), "%.*s/device", (int)(dash - path), path);
	ret[0] = '\0';
	if (readlink(link, target, sizeof(target) - 1) > 0)
		snprintf(ret, NAME_MAX + 1, "%s", basename(target));
}

struct display_survey display_survey_take(const char *sysroot)
{
	struct display_survey survey = { 0 };
	glob_t connectors;

	if (!machine_glob(sysroot, "/sys/class/drm/card*-*", &connectors))
		return survey;
	read_device(connectors.gl_pathv[0], survey.device);
	for (size_t i = 0; i < connectors.gl_pathc; i++) {
		const char *path = connectors.gl_pathv[i];
		char device[NAME_MAX + 1];
		struct file_head head;

		/* A writeback connector leads to memory, and its status is never "disconnected". */
		if (!strstr(strrchr(path, '/'), "-Writeback-") &&
		    !bytes_is(machine_read(path, "status", &head), "disconnected"))
			survey.has_display = true;
		read_device(path, device);
		if (strcmp(device, survey.device) != 0)
			survey.device[0] = '\0';
	}
	globfree(&connectors);
	return survey;
}

/* The field is a whole register, and a C library that passes an int extends its sign. */
void display_ioctl_filter(struct buffer *ret)
{
	static const unsigned int commands[] = { DRM_COMMAND_ATOMIC, DRM_COMMAND_PAGE_FLIP,
						 DRM_COMMAND_QUEUE_SEQUENCE };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		buffer_printf(ret, "%scmd == %#x || cmd == 0xffffffff%x", i ? " || " : "",
			      commands[i], commands[i]);
}
