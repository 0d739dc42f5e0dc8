/*
 * The call stack that `perf script` prints for a sample or a tracepoint. It has a line for each
 * call, the innermost first, and ends in a blank line:
 *
 *   game 4021 71.250113:    1001001 cpu-clock:
 *               11f5 mix+0x13 (inlined)
 *               11f5 Audio::fill+0x13 (/opt/game)
 *              2724a [unknown] (/usr/lib/libc.so.6)
 *
 * A recording without stacks has the one call at the end of the sample's own line.
 */
#pragma once

#include "analyze/input/text/line.h"

/* Borrows from the text. What perf does not know, or was not asked to print, is empty. */
struct text_call {
	uint64_t address;
	struct bytes function;
	struct bytes module;
};

/* Steps through the calls of one event. */
struct text_calls {
	struct bytes own;  /* the call on the event's own line, until it has been taken */
	struct bytes rest; /* the text after the lines that have been taken */
	uint64_t line_count;
	bool has_lines; /* lines of calls may follow */
	bool is_whole;	/* once there is no further call: the text did not end among them */
};

/* @following is the text after the event @line. */
struct text_calls text_calls_of(const struct text_line *line, struct bytes following);
/* False after the last call. @ret may be NULL. */
bool text_calls_next(struct text_calls *calls, struct text_call *ret);
