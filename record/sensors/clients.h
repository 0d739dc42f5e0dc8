/* The DRM clients of the watched processes: what each has used of its GPU. */
#pragma once

#include "record/sensors/gpu.h"

struct clients;

/* Returns 1, 0 if there is no GPU to use or no /proc, or -1. @gpus must outlive the result. */
int clients_create(const struct source_host *host, gpu_list *gpus, struct clients **ret,
		   struct error *err);
void clients_destroy(struct clients *clients);
/* Reads those whose turn it is, or @all. Call gpu_sample() on every GPU first. */
int clients_sample(struct clients *clients, int64_t now_ns, bool all, struct error *err);
