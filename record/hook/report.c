/* Turns what a program does into ring entries. */
#include "record/hook/report.h"

#include <errno.h>
#include <sys/resource.h>
#include <time.h>

static struct ring_entry entry_of(enum ring_type type, int64_t start_ns)
{
	return (struct ring_entry){ .type = (uint16_t)type,
				    .ts_ns = hook_now_ns(),
				    .start_ns = start_ns };
}

static int64_t report_present(const char *api, int64_t swapchain, int64_t called_ns)
{
	struct ring_entry entry = entry_of(RING_PRESENT, called_ns);

	entry.present.swapchain = swapchain;
	hook_write(&entry, api);
	return entry.ts_ns;
}

int64_t report_present_call(const char *api, int64_t swapchain)
{
	return report_present(api, swapchain, UNKNOWN);
}

void report_present_return(const char *api, int64_t swapchain, int64_t called_ns)
{
	report_present(api, swapchain, called_ns);
}

static int64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US;
}

/* Reading the clock first also brings the kernel's total, which getrusage() splits, up to date. */
static struct thread_times read_thread_times(void)
{
	struct timespec cpu;
	struct rusage usage;
	int saved_errno = errno;

	if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu) < 0 ||
	    getrusage(RUSAGE_THREAD, &usage) < 0) {
		errno = saved_errno;
		return (struct thread_times){ UNKNOWN, UNKNOWN, UNKNOWN };
	}
	return (struct thread_times){ cpu.tv_sec * NS_PER_S + cpu.tv_nsec,
				      timeval_ns(usage.ru_utime), timeval_ns(usage.ru_stime) };
}

static int64_t growth(int64_t before, int64_t after)
{
	return before == UNKNOWN || after < before ? UNKNOWN : after - before;
}

static bool is_always_reported(enum span_kind kind)
{
	return kind == SPAN_USER || kind == SPAN_COMPILE;
}

static void write_span(const struct hook_span *span, struct ring_entry *entry,
		       struct thread_times now)
{
	entry->detail = span->kind;
	entry->span.depth = span->depth;
	entry->span.cpu_ns = growth(span->times.cpu_ns, now.cpu_ns);
	entry->span.user_ns = growth(span->times.user_ns, now.user_ns);
	entry->span.system_ns = growth(span->times.system_ns, now.system_ns);
	hook_write(entry, span->name);
}

struct hook_span report_span_begin(enum span_kind kind, const char *name, int64_t depth)
{
	struct hook_span span = { name, kind, depth, UNKNOWN, { UNKNOWN, UNKNOWN, UNKNOWN } };

	if (!hook_is_active())
		return span;
	if (is_always_reported(kind))
		hook_prepare_thread();

	struct ring_entry entry = entry_of(RING_SPAN, UNKNOWN);

	span.start_ns = entry.ts_ns;
	if (is_always_reported(kind)) {
		write_span(&span, &entry, span.times);
		span.times = read_thread_times();
	}
	return span;
}

void report_span_end(const struct hook_span *span)
{
	if (span->start_ns == UNKNOWN)
		return;

	struct thread_times now =
		is_always_reported(span->kind) ? read_thread_times() : span->times;
	struct ring_entry entry = entry_of(RING_SPAN, span->start_ns);

	if (is_always_reported(span->kind) || entry.ts_ns - span->start_ns >= SLOW_CALL_NS)
		write_span(span, &entry, now);
}

void report_submission(const struct hook_submission *submission, enum submission_stage stage)
{
	struct ring_entry entry = { .type = RING_SUBMISSION,
				    .tid = submission->tid,
				    .detail = stage,
				    .ts_ns = submission->submit_ns,
				    .start_ns = UNKNOWN,
				    .submission = { submission->id, submission->submit_ns } };

	if (stage == SUBMISSION_TIMED) {
		entry.start_ns = submission->start_ns;
		entry.ts_ns = submission->done_ns;
	} else if (stage == SUBMISSION_UNTIMED) {
		entry.ts_ns = hook_now_ns();
	}
	hook_write(&entry, submission->queue);
}

size_t report_copy_text(char *to, size_t size, const char *text)
{
	size_t length = text ? strnlen(text, size) : 0;

	if (length == size) {
		length--;
		for (int i = 0; i < 3 && length && (text[length] & 0xc0) == 0x80; i++)
			length--;
	}
	if (length)
		memcpy(to, text, length);
	to[length] = '\0';
	return length;
}

static void report_moment(enum ring_type type, const char *text)
{
	struct ring_entry entry = entry_of(type, UNKNOWN);

	hook_write(&entry, text);
}

void report_frame(void)
{
	report_moment(RING_FRAME, NULL);
}

void report_marker(const char *text)
{
	char line[RING_MAX_TEXT + 1];
	size_t length = report_copy_text(line, sizeof(line), text);

	/* As with trace_marker, a closing newline is no part of the text. */
	if (length && line[length - 1] == '\n')
		line[length - 1] = '\0';
	report_moment(RING_MARKER, line);
}

void report_note(const char *text)
{
	report_moment(RING_NOTE, text);
}
