/* What sysfs says about the machine's displays, and how requests for flips are recorded. */
#pragma once

#include <limits.h>

#include "format/base/buffer.h"

struct display_survey {
	bool has_display;	   /* some connector is not known to be unplugged */
	char device[NAME_MAX + 1]; /* the card that has every connector; else empty */
};

/* It reads only what the kernel has cached, and so wakes no GPU. */
struct display_survey display_survey_take(const char *sysroot);
/* Appends the filter for sys_enter_ioctl that passes only the ioctls that end in a DRM event. */
void display_ioctl_filter(struct buffer *ret);
