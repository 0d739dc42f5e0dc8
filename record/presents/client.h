/* One hooked process: its ring, its clock, and who its threads are outside its sandbox. */
#pragma once

#include "format/base/map.h"
#include "record/presents/listener.h"
#include "record/presents/reader.h"
#include "record/presents/triggers.h"
#include "record/system/pid_space.h"

struct client {
	struct ring_reader reader;
	pid_t local_pid; /* as system calls know it */
	int64_t pid;	 /* as /proc and the log do, or UNKNOWN */
	pid_t inner_pid; /* as it knows itself */
	uint32_t image;
	bool is_replaced; /* by an exec */
	int64_t offset_ns;
	int64_t drained_ns; /* all that it reported before this is in the log, or in a gap */
	int64_t looked_ns;  /* when the latest drain of its ring began */
	char name[16];	    /* empty if it is not known */
	bool is_named;	    /* in the log */
	struct frame_watch frames;

	/* These map the ids inside a sandbox to /proc's. */
	struct map known_tids;	/* of the threads that have reported */
	struct map listed_tids; /* of those that /proc listed since the latest client_look() */
	bool is_listed;
};

/* False if the greeting's ring cannot be used. */
bool client_init(struct client *client, const struct greeting *greeting, struct pid_space space);
void client_deinit(struct client *client);
/* Whether it will write no more. A zombie may not count, since this is asked in every drain. */
bool client_is_gone(const struct client *client);
bool client_is_zombie(const struct client *client, struct pid_space space);
/* Reads the process's name again, if it is still there. */
void client_update_name(struct client *client);
/* Begins a drain: ring_reader_look(), after asking the next new thread for a wake-up. */
void client_look(struct client *client);
/* /proc's id for the thread that calls itself @inner_tid, or UNKNOWN. @is_new asks afresh. */
int64_t client_tid(struct client *client, struct pid_space space, int32_t inner_tid, bool is_new);
