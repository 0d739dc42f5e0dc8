/*
 * The command being recorded. It is forked first, so that it inherits nothing that sources open
 * or change, and held before exec until they are ready. When it ends it stays a zombie until
 * command_wait(), so that sources can take a last sample of it.
 *
 * With `follow`, the command stands for itself and all its descendants: it has ended once the last
 * of them has, signals go to each, and its totals are their sum. Its own process is then reaped
 * like any orphan.
 */
#pragma once

#include "format/log/record.h"
#include "record/system/descendants.h"
#include "record/system/nap.h"
#include "record/system/signals.h"
#include "record/system/timekeeper.h"
#include "record/system/user.h"

/* As timeout(1) and env(1) have them. */
#define STATUS_RECORDER_FAILED 125
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

struct command_setup {
	char **argv;
	const struct user *user; /* to become, or NULL */
	const struct signals *signals;
	bool follow;
	bool stdout_to_stderr;
	char *const *variables; /* NAME=VALUE, to add to the environment */
	size_t variable_count;
	int inherited_fd; /* to keep open across exec, or -1 */
};

struct command {
	pid_t pid; /* 0 if there is none, or after command_wait() */
	const char *program;
	bool held;
	int socket; /* while held: a byte releases the child, which answers only if it fails */
	int64_t *started_ns; /* shared with the child, which sets it just before exec */
	struct end_time end; /* when it was last known to run, and when first seen ended, or 0 */
	struct timekeeper timekeeper;
	int64_t wait_from_ns; /* when the latest wait for signals began */
	struct nap nap;	      /* likewise, if there is no timekeeper */

	bool follow;
	struct descendants descendants;
	struct record_usage totals; /* of what is reaped so far; the status is that of `failed` */
	int64_t own_status;	    /* UNKNOWN until its own process is reaped */
	struct descendant failed;   /* with `follow`, the first orphan that failed; or zeroed */
};

int command_init(struct command *command, const struct command_setup *setup, struct error *err);
/* Ends a command that is still held. One that runs is left alone. */
void command_deinit(struct command *command);

/* Returns 0 once the command runs; otherwise the exit status to give, with @err set. */
int command_release(struct command *command, struct error *err);
bool command_has_ended(struct command *command);
/*
 * These go around a wait for signals, and learn what they can of the command's end. @taken is what
 * has just been taken after it, or NULL if no signal came.
 */
void command_before_wait(struct command *command);
void command_after_wait(struct command *command, const struct stop_request *taken);
/* After command_wait(): the least that its wall time can be, or UNKNOWN if that time is exact. */
int64_t command_wall_min_ns(const struct command *command);
/* Reaps the descendants that lost their parents and have ended. */
void command_reap_orphans(struct command *command);
/* Passes @request on, unless the terminal has delivered it already. */
void command_signal(struct command *command, struct stop_request request);
/*
 * Reaps the command and gives its totals, passing on signals meanwhile. False if it still runs
 * at @deadline_ns.
 */
bool command_wait(struct command *command, const struct signals *signals, int64_t deadline_ns,
		  struct record_usage *ret);
