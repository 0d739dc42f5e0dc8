/* Borrows the top-level trace buffer, and gives it back. */
#include "record/trace/top.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "format/base/file.h"
#include "format/base/text.h"
#include "format/base/units.h"

/* The kernel keeps a few pages until a tracer first uses the buffer, and then this much. */
#define USUAL_BUFFER_BYTES (1408 << 10)

/* Returns 1 if @file holds @value, 0 if not, or -1. */
static int holds(const struct trace_top *top, const char *file, const char *value,
		 struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };

	if (trace_instance_read(&top->instance, file, &text, err) < 0)
		return -1;

	struct bytes rest = buffer_bytes(&text);

	return bytes_is(bytes_split(&rest, '\n'), value);
}

static int claim(struct trace_top *top, struct error *err)
{
	top->lock = openat(top->instance.dir, "trace_clock", O_RDONLY | O_CLOEXEC);
	if (top->lock < 0)
		return error_errno(err, errno, "cannot open tracefs's trace_clock");

	int idle = flock(top->lock, LOCK_EX | LOCK_NB) == 0;

	if (idle > 0)
		idle = holds(top, "events/enable", "0", err);
	if (idle > 0)
		idle = holds(top, "current_tracer", "nop", err);
	if (idle == 0)
		return error_set(err, "another tracer is using the top-level trace buffer; "
				      "stop it, or leave the option out");
	return idle < 0 ? -1 : 0;
}

/* The size in bytes that @file begins with, or 0. */
static size_t read_size(const struct trace_top *top, const char *file)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct error absent;
	uint64_t size_kb;

	if (trace_instance_read(&top->instance, file, &text, &absent) < 0)
		return 0;

	struct bytes rest = buffer_bytes(&text);
	struct bytes line = bytes_split(&rest, '\n');

	return units_parse_u64(bytes_split(&line, ' '), &size_kb) ? (size_t)size_kb * 1024 : 0;
}

static int size_buffer(struct trace_top *top, struct error *err)
{
	size_t page_size = read_size(top, "buffer_subbuf_size_kb");
	size_t bytes = read_size(top, "buffer_size_kb");

	if (page_size)
		top->instance.page_size = page_size;
	if (!bytes || bytes >= USUAL_BUFFER_BYTES)
		return 0;
	return trace_instance_set_buffer(&top->instance, USUAL_BUFFER_BYTES, err);
}

/* Returns 0, or -1 with errno set. */
static int give_back(const struct trace_top *top)
{
	if (file_set(top->instance.dir, "tracing_on", top->was_on ? "1" : "0") < 0)
		return -1;
	return file_set(top->instance.dir, "trace_clock", top->old_clock);
}

static void give_back_after_kill(const void *top)
{
	give_back(top);
}

/* Setting the clock also empties the buffer, and zeroes its counts of losses. */
static int take_over(struct trace_top *top, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	int on = holds(top, "tracing_on", "1", err);

	if (on < 0 || trace_instance_read(&top->instance, "trace_clock", &text, err) < 0)
		return -1;

	struct bytes clocks = buffer_bytes(&text);

	bytes_split(&clocks, '[');

	struct bytes chosen = bytes_split(&clocks, ']');

	snprintf(top->old_clock, sizeof(top->old_clock), "%.*s", BYTES_ARGS(chosen));
	top->was_on = on;

	/* It shares the lock, so that the next recorder cannot take our clock for the old one. */
	struct guard_duty duty = { give_back_after_kill, top, { top->instance.dir, top->lock } };

	if (guard_init(&top->guard, &duty, err) < 0 ||
	    trace_instance_write(&top->instance, "tracing_on", "0", err) < 0)
		return -1;
	return trace_instance_write(&top->instance, "trace_clock", "mono", err);
}

int trace_top_init(struct trace_top *top, const struct trace_instance *ours, struct error *err)
{
	*top = (struct trace_top){
		.instance = { .dir = openat(ours->dir, "../..", O_RDONLY | O_DIRECTORY | O_CLOEXEC),
			      .layout = ours->layout,
			      .page_size = ours->page_size },
		.lock = -1,
	};
	if (top->instance.dir < 0)
		return error_errno(err, errno, "cannot open tracefs");
	if (claim(top, err) < 0 || size_buffer(top, err) < 0 || take_over(top, err) < 0)
		return error_context(err, "--take-markers");
	return 0;
}

void trace_top_deinit(struct trace_top *top)
{
	if (top->guard.pid && give_back(top) < 0)
		text_message("cannot restore the top-level trace buffer: %s; write %s to tracefs's "
			     "trace_clock and %d to tracing_on",
			     strerror(errno), top->old_clock, top->was_on);
	guard_deinit(&top->guard);
	close_fd(&top->lock);
	close_fd(&top->instance.dir);
}
