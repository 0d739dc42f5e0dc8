/* One line of ftrace, `trace-cmd report` or `perf script` text, taken apart into its columns. */
#pragma once

#include "format/log/record.h"

/* An event fills at most a ring page, and a payload's offsets have 16 bits. */
#define TEXT_MAX_LINE_SIZE (32 << 10)

enum text_line_kind {
	TEXT_NOT_UNDERSTOOD,
	TEXT_TOO_LONG,
	TEXT_IGNORED, /* blank, a comment, a fence, or a tool's preamble */
	TEXT_EVENT,
	TEXT_LOST,	     /* `lost` events are missing here, on `cpu` of `instance` */
	TEXT_LOST_SOMEWHERE, /* perf's closing warning, which says neither when nor where */
	TEXT_ENTRIES,	     /* ftrace's header: `lost` events were overwritten, perhaps 0 */
	TEXT_BUFFER_STARTED, /* some buffer wrapped, and that of `cpu` begins here */
};

/* Borrows from the line. A column that is absent is UNKNOWN or empty. */
struct text_line {
	enum text_line_kind kind;
	struct bytes instance;
	struct bytes task;
	int64_t tid;
	int64_t pid;
	int64_t cpu;
	int64_t flags; /* the bits of common_flags that tell an interrupt */
	int64_t ts_ns;
	struct bytes system;
	struct bytes event;
	struct bytes body;
	int64_t lost;
	bool is_sample; /* an event of perf's that is no tracepoint; `body` is a call, or empty */
	int64_t period;
};

/* Whether @text, without its indentation, has the form of a call in perf's stacks. */
bool text_is_call(struct bytes text);
/* @b without its indentation, its quoting and the blanks at its end. */
struct bytes text_line_unquote(struct bytes b);
/* @text has no line feed. It may be indented, or quoted as in mail. */
void text_line_parse(struct bytes text, struct text_line *ret);
