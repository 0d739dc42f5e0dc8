/* The socket to which hooked programs send their rings. It exists before the command is forked. */
#pragma once

#include <sys/types.h>

#include "format/base/error.h"
#include "record/hook/ring.h"

struct listener {
	int fd;
	int inherited_fd; /* for the command; it closes on exec unless the child says otherwise */
	struct hook_address address;
};

#define LISTENER_NONE ((struct listener){ .fd = -1, .inherited_fd = -1 })

/* A message that had the right token. */
struct greeting {
	int ring_fd; /* the caller's to close; -1 for a mere wake-up */
	pid_t pid;   /* as the kernel vouches for it, in the recorder's namespace */
	struct hook_message message;
};

int listener_init(struct listener *listener, uint64_t flags, struct error *err);
void listener_deinit(struct listener *listener);
/* Takes one datagram. Returns 1; 0 if it was not from a hook of ours; or -1 if none waits. */
int listener_receive(const struct listener *listener, struct greeting *ret);
