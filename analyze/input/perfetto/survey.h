/* The first pass over a trace: all that must be known before its first event is yielded. */
#pragma once

#include "analyze/input/perfetto/losses.h"
#include "analyze/input/perfetto/packets.h"
#include "analyze/input/text/formats.h"

/* What the second pass needs to know of a bundle before it reads it. */
struct pftrace_step {
	int64_t earliest_ns; /* in this bundle or any later one; INT64_MAX if they are empty */
	bool follows_loss;
};

struct pftrace_survey {
	struct pftrace_kinds kinds;
	struct text_formats formats;
	struct map tasks;
	struct pftrace_losses losses;
	struct pftrace_bundle bundle;
	ARRAY(struct pftrace_step) steps;
	uint64_t ftrace_sequence; /* the writer of the latest bundle */
	bool has_process_stats;
	bool shows_drawing[TEXT_MAX_FORMATS + 1]; /* by format id: a marker or a GPU event */

	uint64_t clock; /* as in a bundle */
	bool has_clock_offset, has_unix_offset;
	int64_t clock_to_boot_ns; /* signed, as is the next */
	int64_t boot_to_unix_ns;
	struct buffer system;  /* the message that describes the machine */
	struct buffer refused; /* the events that Perfetto was asked for and could not enable */
	uint64_t damaged_count, other_machine_count;
};

/* @s starts zeroed, and needs pftrace_survey_deinit() even on failure. */
int pftrace_survey(struct mapping *mapping, struct pftrace_survey *s, struct error *err);
void pftrace_survey_deinit(struct pftrace_survey *s);
