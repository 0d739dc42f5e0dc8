/* What the hook tells the recorder. Every function is safe to call when no recorder listens. */
#pragma once

#include "format/log/record.h"
#include "record/hook/transport.h"

/* A wait or an allocation that is shorter than this is not reported. */
#define SLOW_CALL_NS NS_PER_MS

/* These go around a present. @api is one of the PRESENT_ names, and @swapchain is not negative. */
int64_t report_present_call(const char *api, int64_t swapchain);
void report_present_return(const char *api, int64_t swapchain, int64_t called_ns);

struct thread_times {
	int64_t cpu_ns, user_ns, system_ns;
};

struct hook_span {
	const char *name; /* borrowed until the span ends */
	enum span_kind kind;
	int64_t depth;
	int64_t start_ns; /* UNKNOWN if no recorder listened then */
	struct thread_times times;
};

/*
 * These go around a graphics call or a program's own span, on one thread. Waits and allocations are
 * frequent, so they are reported only when slow, and without CPU time.
 */
struct hook_span report_span_begin(enum span_kind kind, const char *name, int64_t depth);
void report_span_end(const struct hook_span *span);

/* Reports the rest of the enclosing block as the graphics call @name. */
#define REPORT_CALL(kind, name) \
	AUTO(report_span_end) const struct hook_span call_ = report_span_begin(kind, name, UNKNOWN)

struct hook_submission {
	int64_t id;	   /* unique within the process */
	int32_t tid;	   /* that submitted it */
	const char *queue; /* "DEVICE\nQUEUE" */
	int64_t submit_ns, start_ns, done_ns;
};

/* Each submission is reported when it is made, and once more when its times are known or lost. */
void report_submission(const struct hook_submission *submission, enum submission_stage stage);

/* Copies @text, which may be NULL, cut between UTF-8 characters to fit. Returns its length. */
size_t report_copy_text(char *to, size_t size, const char *text);

void report_frame(void);
void report_marker(const char *text);
/* Tells the user what the hook could not do. The recorder says each text once. */
void report_note(const char *text);
