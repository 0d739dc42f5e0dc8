/* The DRM clients of the watched processes: what each has used of its GPU. */
#pragma once

#include "record/sensors/gpu.h"

struct clients;

/* Returns 1, 0 if there is no /proc, or -1. @gpus must outlive the result. */
int clients_create(const struct source_host *host, gpu_list *gpus, struct workers *workers,
		   struct clients **ret, struct error *err);
void clients_destroy(struct clients *clients);
/* Submits the reads of those whose turn it is, or @all. Call gpu_sample() on every GPU first. */
void clients_sample(struct clients *clients, const struct source_host *host, int64_t now_ns,
		    bool all);
