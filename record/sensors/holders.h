/*
 * Finds the DRM clients of the watched processes, and the process that each belongs to. A search
 * reads much of /proc and may block, so it calls no source function, and can run as a task.
 */
#pragma once

#include "record/sensors/gpu.h"
#include "record/system/processes.h"

/* Of the processes that have a descriptor of one client, the one that began first. */
struct holder {
	size_t gpu; /* an index into the list of GPUs */
	int64_t client;
	pid_t pid;
	pid_t descriptor;
	int64_t start_ticks;
};

struct holder_search {
	const gpu_list *gpus; /* only what never changes in them is used */
	bool *allowed;	      /* for each GPU: its clients' fdinfo may be read */
	struct process_set processes;
	struct map found; /* struct holder, by holder_key() */
};

static inline uint64_t holder_key(const gpu_list *gpus, size_t gpu, int64_t client)
{
	return (uint64_t)client * gpus->count + gpu;
}

/* Replaces @s->found. */
int holders_find(struct holder_search *s, struct error *err);
/* Opens the fdinfo of @holder's descriptor. Returns -1 if it is gone. */
int holder_open(int proc_fd, const struct holder *holder);
