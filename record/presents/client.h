/* One hooked process: its ring, its clock, and who its threads are outside its sandbox. */
#pragma once

#include "format/base/map.h"
#include "record/presents/listener.h"
#include "record/presents/reader.h"
#include "record/system/pid_space.h"

struct client {
	struct ring_reader reader;
	pid_t local_pid; /* as system calls know it */
	pid_t pid;	 /* as /proc and the log do */
	pid_t inner_pid; /* as it knows itself */
	int64_t offset_ns;
	int64_t drained_ns; /* when its ring was last found empty */
	char name[16];	    /* empty if it was gone too soon */
	struct map inner_tids;
};

/* False if the greeting's ring cannot be used. */
bool client_init(struct client *client, const struct greeting *greeting, struct pid_space space);
void client_deinit(struct client *client);
bool client_is_gone(const struct client *client);
/* /proc's id for the thread that calls itself @inner_tid, or UNKNOWN. @is_new asks afresh. */
int64_t client_tid(struct client *client, struct pid_space space, int32_t inner_tid, bool is_new);
