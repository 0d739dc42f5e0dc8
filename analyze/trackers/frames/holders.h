/*
 * Who had each CPU lately. Whom a thread waited for is asked only once it runs again, and the last
 * to hold the CPU by then is often a bystander. Zeroed, the structure is empty.
 */
#pragma once

#include "analyze/model/run.h"

/* Linux supports no more. */
#define MAX_HELD_CPUS 8192
/* A CPU that has had this many slices during one wait forgets the older half. */
#define MAX_HELD_SLICES 16384

/* Ends where the next begins. */
struct held_slice {
	int64_t start_ns;
	int64_t tid;
};

struct held_slices {
	const struct held_slice *items; /* oldest first; valid until the next addition */
	size_t count;
	bool is_cut; /* earlier ones were forgotten */
};

struct held_cpu {
	size_t count, capacity;
	int64_t forgotten_ns; /* slices before this were dropped although they were needed */
	struct held_slice slices[];
};

struct holders {
	struct held_cpu *cpus[MAX_HELD_CPUS];
};

void holders_deinit(struct holders *h);
/* The slices of @cpu from @from_ns on. */
struct held_slices holders_since(const struct holders *h, int64_t cpu, int64_t from_ns);
/* The slow path of holders_add(). */
int holders_make_room(struct held_cpu **place, int64_t needed_ns, struct error *err);

/* @slice begins on @cpu. Nobody will ask about the time before @needed_ns. */
static inline int holders_add(struct holders *h, int64_t cpu, struct held_slice slice,
			      int64_t needed_ns, struct error *err)
{
	if (cpu < 0 || cpu >= MAX_HELD_CPUS)
		return 0;

	struct held_cpu **held = &h->cpus[cpu];
	if ((!*held || (*held)->count == (*held)->capacity) &&
	    holders_make_room(held, needed_ns, err) < 0)
		return -1;
	(*held)->slices[(*held)->count++] = slice;
	return 0;
}
