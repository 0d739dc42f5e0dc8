/*
 * Open counters: each event on each of its PMUs, at each place that is watched. Software events
 * at one place form a group, which one read() serves. Hardware events stay apart, so that the
 * kernel can rotate them when they outnumber the counters; only top-down metrics join their
 * slots event. These are the kernel's groups. The user's, which take turns, are called turns here.
 */
#pragma once

#include <sys/types.h>

#include "record/event_names/event.h"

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
	int64_t socket;	 /* of the place, or UNKNOWN */
	uint32_t series; /* the caller's to set */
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

/* Zeroed but for the sysroot, it is empty. */
struct counter_set {
	const char *sysroot;
	ARRAY(struct counter) counters;
	ARRAY(struct counter_group) groups;
};

void counter_set_deinit(struct counter_set *set);

/*
 * Opens @spec, which it borrows, everywhere or nowhere, and stopped. Uncore events ignore @places,
 * and come in order of socket, then box.
 */
int counter_set_add(struct counter_set *set, const struct event_spec *spec,
		    const counter_places *places, struct error *err);
/* Closes all but the first @count counters. */
void counter_set_truncate(struct counter_set *set, size_t count);
/* Call once after the last addition. The groups are final afterwards. */
int counter_set_settle(struct counter_set *set, struct error *err);

/* Starts or stops @group. Stopped, it holds no hardware counter. Returns 0 or an error number. */
int counter_set_switch(const struct counter_set *set, const struct counter_group *group, bool on);
/* Opens @group afresh: stopped, and at zero. Returns 0 or an error number. */
int counter_set_reopen(struct counter_set *set, const struct counter_group *group);
/* False if there is no whole reading now, as after the group's CPU went offline. */
bool counter_set_read(const struct counter_set *set, const struct counter_group *group,
		      struct counter_reading *ret);

static inline const struct counter *counter_set_leader(const struct counter_set *set,
						       const struct counter_group *group)
{
	return &set->counters.items[group->members[0]];
}

static inline bool counter_is_uncore(const struct counter *counter)
{
	return counter->encoding->pmu && counter->encoding->pmu->uncore;
}

/* Whether the kernel starts it, when the command begins. Later turns are the caller's to start. */
static inline bool counter_starts_at_exec(const struct counter *counter)
{
	return counter->place.at_exec && counter->spec->group <= 1;
}
