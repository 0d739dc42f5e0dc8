/* The end of a run with a command: ends it if need be, and says in the log how it ended. */
#pragma once

#include "record/command.h"
#include "record/source.h"

struct ending {
	const struct source_host *host;
	struct command *command;
	const struct signals *signals;
	struct stop_request stop; /* what stopped the recording, if it was a signal */
	int64_t started_ns;	  /* of the recording */
	int64_t end_ns;
};

/* Tells the command to end if it has not, and stores its totals. Returns the exit status. */
int ending_finish(const struct ending *ending);
