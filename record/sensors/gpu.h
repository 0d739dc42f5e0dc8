/*
 * A GPU's sensors, and when they may be read.
 *
 * On many kernels a read wakes a suspended GPU and restarts an awake one's idle timer. So a
 * suspended GPU is never read, and one that has been idle for a while gets a rest, long enough for
 * that timer to run out. Any sign of work ends the rest.
 */
#pragma once

#include "record/sensors/firmware.h"

enum gpu_state {
	GPU_AWAKE,
	GPU_RESTING,
	GPU_SUSPENDED, /* or on its way there or back, or its state cannot be read */
};

struct gpu {
	char name[SENSOR_NAME_SIZE]; /* the PCI address, or else the platform device's name */
	char driver[SENSOR_NAME_SIZE];
	char *directory;
	bool renders; /* more than a display controller */
	sensor_list sensors;
	struct firmware *firmware; /* NULL without gpu_metrics */

	char *status_path; /* NULL without runtime power management */
	int status_fd;
	enum gpu_state state;
	int64_t rest_ns;     /* how long a rest lasts; 0 if the GPU never suspends */
	int64_t patience_ns; /* how long it must be idle to get one */
	int64_t worked_ns;   /* the latest sign of work, or the end of a rest or of sleep */
};

typedef ARRAY(struct gpu) gpu_list;

/* Reads no sensor. Call gpu_list_deinit() after a failure too. */
int gpu_list_init(gpu_list *gpus, const char *sysroot, struct error *err);
/* Adds the devices whose directories match @pattern, unless they are listed already. */
int gpu_list_add(gpu_list *gpus, const char *sysroot, const char *pattern, struct error *err);
void gpu_list_deinit(gpu_list *gpus);

/* Whether @node, such as "renderD128", is one of this GPU's files in /dev/dri. */
bool gpu_has_node(const struct gpu *gpu, struct bytes node);
/* Asks the kernel, which does not wake the GPU. */
bool gpu_is_suspended(struct gpu *gpu);
/* Whether a read of fdinfo might wake it right now. Any thread may ask. */
bool gpu_would_wake_for_fdinfo(const struct gpu *gpu);
/* Brings the state up to date. Each sensor is then either submitted, or written as skipped. */
void gpu_sample(struct gpu *gpu, const struct source_host *host, struct workers *workers,
		int64_t now_ns);
/* Takes a sign that the GPU was working at @ts_ns. */
void gpu_note_work(struct gpu *gpu, int64_t ts_ns);
/* Whether its clients' fdinfo may be read in the poll that last sampled it. */
bool gpu_allows_fdinfo(const struct gpu *gpu);
