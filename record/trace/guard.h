/*
 * A sleeping process that undoes a change to the machine if the recorder dies without doing so. It
 * learns of the death when the socket between them closes.
 */
#pragma once

#include <sys/types.h>

#include "format/base/error.h"

struct guard_duty {
	/* Runs in the child of a threaded process, so it may make only system calls. */
	void (*undo)(const void *context);
	const void *context; /* as it is at guard_init() */
	int fds[2];	     /* the only descriptors that stay open for it */
};

/* Zeroed, there is none. */
struct guard {
	pid_t pid;
	int socket;
};

int guard_init(struct guard *guard, const struct guard_duty *duty, struct error *err);
/* Dismisses it, with nothing undone. */
void guard_deinit(struct guard *guard);
