/* The sensors and processes of GPUs with NVIDIA's own driver, which has no files for them. */
#pragma once

#include "record/sensors/gpu.h"

#define NVIDIA_DRIVER "nvidia"

struct nvidia;

/*
 * Returns 1, 0 if there is no such GPU, or -1. It loads nothing. It adds to @gpus those that have
 * no DRM node, and the list must not grow after that.
 */
int nvidia_create(const char *sysroot, gpu_list *gpus, struct nvidia **ret, struct error *err);
void nvidia_destroy(struct nvidia *n);

/* Follows gpu_sample(). Each GPU is either submitted, or written as skipped. */
void nvidia_sample(struct nvidia *n, const struct source_host *host, struct workers *workers,
		   int64_t now_ns);
/* The next readings name their processes again. */
void nvidia_refresh(struct nvidia *n);
/* For --check. Unlike the others, it calls the library on this thread. */
void nvidia_check(struct nvidia *n, FILE *out);
