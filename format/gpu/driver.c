/* Helpers for the drivers' rules. */
#include "format/gpu/driver.h"

#include <inttypes.h>
#include <stdio.h>

struct bytes gpu_format_name(char storage[32], const char *prefix, uint64_t number)
{
	snprintf(storage, 32, "%s%" PRIu64, prefix, number);
	return bytes_of(storage);
}
