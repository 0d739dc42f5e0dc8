/*
 * Tells whether a CPU has been offline, however briefly. The kernel then stops that CPU's events
 * for good, and most of them go on reading as if nothing had happened. But it also breaks up their
 * groups, so a group of two events that never run shows it, without disturbing the CPU.
 */
#pragma once

#include <stdbool.h>

struct cpu_watch {
	int leader_fd;
	int member_fd;
};

/* Returns 0, or an error number: ENODEV while @cpu is offline. Closing is safe either way. */
int cpu_watch_open(struct cpu_watch *watch, int cpu);
void cpu_watch_close(struct cpu_watch *watch);
/* Whether it is open, and its CPU has been online ever since. */
bool cpu_watch_is_intact(const struct cpu_watch *watch);
