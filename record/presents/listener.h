/* The sockets to which hooked programs send their rings, made before the command is forked. */
#pragma once

#include <sys/types.h>

#include "format/base/error.h"
#include "record/hook/ring.h"

struct listener {
	int fd;		  /* readable while any of the sockets is */
	int inherited_fd; /* for the command; it closes on exec unless the child says otherwise */
	int sockets[HOOK_SOCKETS + 1]; /* the named ones, and then the peer of inherited_fd */
	size_t socket_count;
	size_t pair_capacity; /* inherited_fd can have at least this many datagrams on their way */
	struct hook_address address;
};

#define LISTENER_NONE ((struct listener){ .fd = -1, .inherited_fd = -1 })

/* A message that had the right token. */
struct greeting {
	int ring_fd; /* the caller's to close, or -1 */
	pid_t pid;   /* as the kernel vouches for it, in the recorder's namespace */
	struct hook_message message;
};

/* What listener_receive() learns of the queues. It starts zeroed. */
struct backlog {
	size_t pair_count; /* datagrams taken from the pair since it was last empty */
	bool overflowed;   /* a hook may have found no room; the caller clears this */
};

int listener_init(struct listener *listener, uint64_t flags, struct error *err);
void listener_deinit(struct listener *listener);
/* Takes one datagram. Returns 1; 0 if it was not from a hook of ours; or -1 if none waits. */
int listener_receive(const struct listener *listener, struct backlog *backlog,
		     struct greeting *ret);
