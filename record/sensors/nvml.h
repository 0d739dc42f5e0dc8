/*
 * NVIDIA's management library, which comes with its driver and is loaded on demand. Any call may
 * block, and may wake the GPU. Several threads may use one library.
 */
#pragma once

#include "format/base/error.h"

#define NVML_MAX_PROCESSES 256
#define NVML_ADDRESS_SIZE 32

enum nvml_value {
	NVML_BUSY,
	NVML_MEMORY_BUSY,
	NVML_CLOCK,
	NVML_MEMORY_CLOCK,
	NVML_POWER,
	NVML_TEMPERATURE,
	NVML_MEMORY_USED,
	NVML_THROTTLED, /* this and the next three are 0 or 100 */
	NVML_THROTTLED_POWER,
	NVML_THROTTLED_THERMAL,
	NVML_THROTTLED_OTHER,
	NVML_CLOCK_REASONS,
	NVML_PROCESSES,
	NVML_VALUE_COUNT,
};

struct nvml_name {
	const char *name;
	const char *unit;
};

extern const struct nvml_name nvml_names[NVML_VALUE_COUNT];

struct nvml_process {
	int64_t pid;
	int64_t memory_bytes; /* or UNKNOWN */
};

struct nvml_reading {
	int64_t values[NVML_VALUE_COUNT]; /* in the units above; UNKNOWN where a call failed */
	size_t process_count;
	struct nvml_process processes[2 * NVML_MAX_PROCESSES];
};

struct nvml;
struct nvml_device;

/* Loads nothing yet. */
struct nvml *nvml_create(struct error *err);
/* Does not call the library, which stays loaded until the process ends. */
void nvml_destroy(struct nvml *n);

/* Loads and initializes the library, the first time. A failure lasts. */
int nvml_load(struct nvml *n, struct error *err);
/*
 * Opens the GPU at @address, which is in the kernel's form. If that is empty, it opens the
 * library's GPU number @index and fills it in. Returns 1; 0 if the GPU is hidden from this process,
 * as in a container; or -1.
 */
int nvml_open(struct nvml *n, char address[NVML_ADDRESS_SIZE], unsigned int index,
	      struct nvml_device **ret, struct error *err);
void nvml_read(const struct nvml *n, struct nvml_device *device, struct nvml_reading *ret);
