/*
 * Who had each CPU lately. Whom a thread waited for is asked only once it runs again, and the last
 * to hold the CPU by then is often a bystander. Zeroed, the structure is empty.
 */
#pragma once

#include "analyze/model/run.h"

#define HELD_SLICES 64
#define MAX_HELD_CPUS 8192

/* Ends where the next begins. */
struct held_slice {
	int64_t start_ns;
	int64_t tid;
	size_t name_size;
	char name[16]; /* the thread's, for when its process is not known */
};

struct holders {
	struct held_cpu *cpus[MAX_HELD_CPUS];
};

void holders_deinit(struct holders *h);
/* Thread @tid has got @cpu. */
int holders_add(struct holders *h, int64_t cpu, int64_t start_ns, int64_t tid, struct bytes name,
		struct error *err);
/*
 * Stores the slices of @cpu from @from_ns on, newest first, as far back as they are remembered,
 * and returns their number. They are valid until the next addition.
 */
size_t holders_since(const struct holders *h, int64_t cpu, int64_t from_ns,
		     const struct held_slice *ret[HELD_SLICES]);
