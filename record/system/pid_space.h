/*
 * In a pid namespace a thread has several ids. System calls and perf use those of the caller's
 * namespace, /proc those of the namespace that mounted it, and tracefs the host's. For example,
 * after `unshare --pid --fork` the recorder may be 1 to itself, and 5210 to /proc and tracefs.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct pid_space {
	int proc_fd; /* borrowed */
	/* How many namespaces ours is below /proc's. It is -1 if /proc does not show ours. */
	int depth;
};

struct pid_space pid_space_of(int proc_fd);
/* /proc's id for the process that we know as @pid, or 0. */
pid_t pid_space_to_proc(struct pid_space space, pid_t pid);
/* Our id for /proc's thread @tid, which must be in our namespace or below it; or 0. */
pid_t pid_space_from_proc(struct pid_space space, pid_t tid);
/* The id by which /proc's thread @tid knows itself, or 0. */
pid_t pid_space_innermost(struct pid_space space, pid_t tid);
/* Whether the /proc below @sysroot has the host's ids. */
bool pid_space_is_hosts(const char *sysroot);
