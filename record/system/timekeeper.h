/*
 * A sleeping process that notes when the command ends. The kernel keeps no time of exit, and the
 * recorder may learn of it late: it can be busy, or stopped. The timekeeper does nothing else, and
 * is not stopped with the recorder. It watches a pidfd, so the recorder stays the command's parent.
 */
#pragma once

#include <sys/types.h>

#include "format/base/util.h"

/* Zeroed, there is none. */
struct timekeeper {
	pid_t pid; /* 0 once it is reaped */
	bool connected;
	int socket;
};

/* A process ended at some moment from @from_ns to @to_ns. */
struct end_time {
	int64_t from_ns;
	int64_t to_ns;
};

/* Leaves @keeper zeroed if there cannot be one, as before Linux 5.3. */
void timekeeper_init(struct timekeeper *keeper, pid_t watched);
void timekeeper_deinit(struct timekeeper *keeper);

/* Once the process has ended: narrows @end by what the timekeeper saw, if it answers in time. */
void timekeeper_narrow(const struct timekeeper *keeper, struct end_time *end);
