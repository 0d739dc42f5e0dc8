/* The text of a DRM descriptor's /proc/PID/fdinfo/FD. Nothing here touches a file. */
#pragma once

#include "format/base/bytes.h"

#define FDINFO_TEXT_SIZE 8192
#define FDINFO_MAX_VALUES 64
#define FDINFO_NAME_SIZE 40

struct fdinfo_value {
	char name[FDINFO_NAME_SIZE]; /* drm-engine-gfx is engine_gfx */
	const char *unit;
	bool cumulative;
	bool shows_work; /* it grows only while the GPU works for the client */
	int64_t value;
};

struct fdinfo {
	int64_t client;
	bool incomplete; /* a value was left out for one of the limits above */
	size_t count;
	struct fdinfo_value values[FDINFO_MAX_VALUES];
};

/*
 * False if @text names no client. Lines that are not understood or are cut short are left out,
 * and so are values beyond the limit. A key that repeats is added up.
 */
bool fdinfo_parse(struct bytes text, struct fdinfo *ret);
/* The value called @name, or NULL. */
struct fdinfo_value *fdinfo_find(struct fdinfo *info, const char *name);
