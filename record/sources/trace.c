/* The source of tracepoints: an instance, its events, and a ring for each CPU. */
#include <dirent.h>
#include <errno.h>

#include "format/units.h"
#include "record/recorder.h"
#include "record/sources/trace_events.h"
#include "record/sources/trace_ring.h"

/* An event is stamped before it can be read, and its CPU may stall in between. */
#define COMMIT_DELAY_NS (100 * NS_PER_MS)
#define PID_NAMESPACE_NOTE                                                                    \
	"in a pid namespace, traced ids are the host's, and threads older than the run have " \
	"no names; record from the host to get them"

struct trace {
	struct trace_reader reader;
	ARRAY(struct trace_ring) rings;
	int *fds;
};

static void trace_destroy(void *source)
{
	struct trace *t = source;

	for (size_t i = 0; i < t->rings.count; i++)
		trace_ring_deinit(&t->rings.items[i]);
	trace_tasks_destroy(t->reader.tasks);
	trace_instance_deinit(&t->reader.instance);
	free(t->reader.page);
	free(t->rings.items);
	free(t->fds);
	free(t);
}

static int trace_drain(void *source, struct drain_result *ret, struct error *err)
{
	struct trace *t = source;
	struct trace_reader *reader = &t->reader;
	uint64_t busy_pages = reader->instance.buffer_bytes / reader->instance.page_size / 8;
	int64_t started_ns = clock_now_ns();
	int64_t read_ns = started_ns;

	*ret = (struct drain_result){ 0 };
	for (size_t i = 0; i < t->rings.count; i++) {
		struct trace_ring *ring = &t->rings.items[i];
		struct trace_ring_pass pass;

		if (trace_ring_drain(ring, reader, started_ns, &pass, err) < 0)
			return -1;
		read_ns = MIN(read_ns, ring->read_ns);
		ret->more |= !pass.caught_up;
		ret->busy |= pass.pages > MAX(busy_pages, 1);
	}
	if (trace_tasks_apply(reader->tasks, read_ns, err) < 0)
		return -1;
	reader->settled_ns = MAX(reader->settled_ns, MIN(read_ns, started_ns - COMMIT_DELAY_NS));
	ret->settled_ns = reader->settled_ns;
	return 0;
}

static int add_ring(struct trace *t, const char *directory, struct error *err)
{
	struct bytes name = bytes_of(directory);
	uint64_t cpu;

	if (!bytes_consume(&name, "cpu") || !units_parse_u64(name, &cpu))
		return 0;
	if (cpu >= RECORD_MAX_STREAMS)
		return error_set(err, "cannot trace more than %d CPUs", RECORD_MAX_STREAMS);

	struct trace_ring *ring = ARRAY_PUSH(&t->rings, err);
	int opened = ring ? trace_ring_init(ring, &t->reader, (uint32_t)cpu, err) : -1;

	if (opened == 0)
		t->rings.count--;
	return opened;
}

static int open_rings(struct trace *t, struct error *err)
{
	struct dirent **entries;
	int count = scandirat(t->reader.instance.dir, "per_cpu", &entries, NULL, versionsort);
	int result = 0;

	if (count < 0)
		return error_errno(err, errno, "cannot list tracefs's per_cpu");
	for (int i = 0; i < count; i++) {
		if (result >= 0)
			result = add_ring(t, entries[i]->d_name, err);
		free(entries[i]);
	}
	free(entries);
	return result;
}

static int join_loop(struct trace *t, struct error *err)
{
	t->fds = allocate(t->rings.count, sizeof(*t->fds), err);
	if (!t->fds)
		return -1;
	for (size_t i = 0; i < t->rings.count; i++)
		t->fds[i] = t->rings.items[i].fd;
	return recorder_set_drain(t->reader.host->recorder,
				  &(struct drain){ trace_drain, t, t->fds, t->rings.count }, err);
}

/* Sets up everything in a new instance. */
static int set_up(struct trace *t, struct error *err)
{
	struct trace_reader *reader = &t->reader;
	struct trace_instance *instance = &reader->instance;
	const struct source_host *host = reader->host;
	uint64_t bytes = host->options->buffer_bytes;

	source_put(host, &(struct record){ .type = RECORD_LAYOUT, .layout = instance->layout });
	reader->page = allocate(1, instance->page_size, err);
	reader->tasks = trace_tasks_create(host, &instance->layout, err);
	if (!reader->page || !reader->tasks ||
	    trace_instance_set_buffer(instance, bytes ? bytes : TRACE_DEFAULT_BUFFER_BYTES, err) ||
	    open_rings(t, err) < 0 || trace_events_enable(host, instance, reader->tasks, err) < 0)
		return -1;
	if (!trace_tasks_can_use_proc())
		source_note(host, "trace", PID_NAMESPACE_NOTE);
	return join_loop(t, err);
}

static int trace_create(const struct source_host *host, void **ret, struct error *err)
{
	bool named = trace_events_named(host->options);

	if (!named && !host->options->defaults)
		return 0;

	struct trace *t = allocate(1, sizeof(*t), err);

	if (!t)
		return -1;
	t->reader.host = host;
	if (trace_instance_init(&t->reader.instance, host->options->sysroot, err) < 0) {
		trace_destroy(t);
		if (named)
			return -1;
		source_refused(host, "trace", "%s", err->text);
		return 0;
	}
	if (set_up(t, err) < 0) {
		trace_destroy(t);
		return -1;
	}
	*ret = t;
	return 1;
}

static int trace_start(void *source, struct error *err)
{
	struct trace *t = source;

	t->reader.settled_ns = clock_now_ns();
	return trace_instance_write(&t->reader.instance, "tracing_on", "1", err);
}

static int trace_stop(void *source, struct error *err)
{
	struct trace *t = source;

	if (trace_instance_write(&t->reader.instance, "tracing_on", "0", err) < 0)
		return -1;
	for (size_t i = 0; i < t->rings.count; i++) {
		if (trace_ring_finish(&t->rings.items[i], &t->reader, err) < 0)
			return -1;
	}
	return trace_tasks_apply(t->reader.tasks, INT64_MAX, err);
}

static void trace_refresh(void *source)
{
	const struct trace *t = source;

	trace_tasks_refresh(t->reader.tasks);
}

static void trace_check(const struct options *options, FILE *out)
{
	AUTO(trace_instance_deinit) struct trace_instance instance;
	struct error err;

	if (trace_instance_init(&instance, options->sysroot, &err) < 0 ||
	    trace_events_check(options, &instance, out, &err) < 0)
		fprintf(out, "trace: unavailable: %s\n", err.text);
	else if (!trace_tasks_can_use_proc())
		fputs("  " PID_NAMESPACE_NOTE "\n", out);
}

/* It has no poll: the loop drains it instead. */
const struct source_type trace_source = {
	.name = "trace",
	.create = trace_create,
	.start = trace_start,
	.stop = trace_stop,
	.refresh = trace_refresh,
	.destroy = trace_destroy,
	.check = trace_check,
};
