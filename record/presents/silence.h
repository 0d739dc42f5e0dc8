/* When the hook has reported no frames, says why that may be. */
#pragma once

#include <limits.h>

#include "record/source.h"
#include "record/system/pid_space.h"

struct silence {
	const struct source_host *host;
	pid_t command_pid;	/* /proc's, or 0 */
	bool is_needless;	/* there is nothing to explain */
	bool saw_calls;		/* graphics calls other than presents */
	char program[PATH_MAX]; /* what the command last ran, which a script may change by exec */
};

void silence_init(struct silence *s, const struct source_host *host, struct pid_space space);
/* Takes any record from the hook. */
void silence_see(struct silence *s, const struct record *record);
/* Call it now and then while the command runs. */
void silence_watch(struct silence *s);
/* Writes a note, unless the program has presented or used fenceline.h. */
void silence_explain(const struct silence *s, struct pid_space space, int64_t elapsed_ns);
