/* The flight recorder's triggers in what the hook reports: a matching marker, or a long frame. */
#pragma once

#include <regex.h>

#include "record/source.h"

struct hook_triggers {
	const struct source_host *host;
	bool has_pattern;
	regex_t pattern;
};

/*
 * The frame that one process is in. It starts zeroed. Frames lie between presents, or between calls
 * of fenceline_frame() once the process has made one. The time before the first is no frame.
 */
struct frame_watch {
	int64_t start_ns;
	int64_t doubt_ns;    /* a frame that began before this may have ended in a gap */
	uint64_t boundaries; /* so far */
	bool uses_marks;
	bool has_triggered;
};

/* Call deinit after a failure too. */
int hook_triggers_init(struct hook_triggers *t, const struct source_host *host, struct error *err);
void hook_triggers_deinit(struct hook_triggers *t);

/* Takes any record of the process called @name. */
void hook_triggers_see(const struct hook_triggers *t, struct frame_watch *frames, const char *name,
		       const struct record *record);
void frame_watch_doubt(struct frame_watch *frames, int64_t until_ns);
/* Whether a frame that was still open at @ts_ns is a trigger, if its process is alive. */
bool hook_triggers_is_hung(const struct hook_triggers *t, const struct frame_watch *frames,
			   int64_t ts_ns);
void hook_triggers_put_hang(const struct hook_triggers *t, struct frame_watch *frames,
			    const char *name, int64_t pid, int64_t ts_ns);
