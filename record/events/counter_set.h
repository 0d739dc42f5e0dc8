/*
 * Open counters: each event on each of its PMUs, at each place that is watched. Software events
 * at one place form a group, which one read() serves. Hardware events stay apart, so that the
 * kernel can rotate them when they outnumber the counters.
 */
#pragma once

#include <sys/types.h>

#include "record/events/event.h"

#define COUNTER_GROUP_SIZE 16

/* A thread with what it starts (cpu is -1), or a CPU (tid is -1). */
struct counter_place {
	pid_t tid;
	int cpu;
	bool at_exec; /* counting begins at the thread's exec */
};

typedef ARRAY(struct counter_place) counter_places;

struct counter {
	const struct event_spec *spec;
	const struct event_encoding *encoding;
	struct counter_place place;
	int fd;
	size_t group;
	bool user_fallback; /* kernel mode was refused, and is left out */
};

struct counter_group {
	size_t members[COUNTER_GROUP_SIZE]; /* indexes of counters, the leader first */
	size_t count;
};

struct counter_reading {
	uint64_t count;
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t values[COUNTER_GROUP_SIZE];
};

/* Zeroed, it is empty. */
struct counter_set {
	ARRAY(struct counter) counters;
	ARRAY(struct counter_group) groups;
};

void counter_set_deinit(struct counter_set *set);

/* Opens @spec, which it borrows, everywhere or nowhere. Uncore events ignore @places. */
int counter_set_add(struct counter_set *set, const struct event_spec *spec,
		    const counter_places *places, struct error *err);
/* Closes all but the first @count counters. */
void counter_set_truncate(struct counter_set *set, size_t count);
/* Starts whatever does not wait for an exec. The groups are final afterwards. */
int counter_set_enable(struct counter_set *set, struct error *err);
/* False if there is no whole reading now, as after the group's CPU went offline. */
bool counter_set_read(const struct counter_set *set, const struct counter_group *group,
		      struct counter_reading *ret);
