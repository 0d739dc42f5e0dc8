/*
 * One run, from opening the sources to the closing line. A single thread sleeps until the next
 * poll, drain or flush is due, a kernel buffer fills up, or a signal comes. After each pass it
 * writes a watermark: the earlier of the last poll's start and the time the drain has settled.
 */
#include "record/loop.h"

#include <errno.h>
#include <poll.h>

#include "format/base/text.h"
#include "format/base/units.h"
#include "record/command.h"
#include "record/output/store.h"
#include "record/perf/perf.h"
#include "record/run_info.h"

#define DRAIN_PERIOD_NS (100 * NS_PER_MS)
/* With the drain's period, this puts an event in the log within a second. */
#define FLUSH_PERIOD_NS (800 * NS_PER_MS)
#define REFRESH_PERIOD_NS (60 * NS_PER_S)
/* A poll this late is a gap. */
#define HELD_UP_NS NS_PER_S
#define CONGESTION_PAUSE_NS (10 * NS_PER_MS)
/* How long a command has to end once it is told to. */
#define GRACE_NS (5 * NS_PER_S)

/* Started in this order and stopped in reverse, so that the trace spans every sample. */
static const struct source_type *const source_types[] = {
	&trace_source, &threads_source, &counters_source, &registers_source, &sensors_source,
};

struct source {
	const struct source_type *type;
	void *state;
};

/* When each task is next due. */
struct schedule {
	int64_t poll_ns;
	int64_t drain_ns;
	int64_t flush_ns;
	int64_t refresh_ns;
	int64_t end_ns;
};

struct recorder {
	struct source_host host;
	struct source_common common;
	struct event_plan plan;
	struct user user;
	struct signals signals;
	struct command command;
	bool congested;

	struct source sources[ARRAY_SIZE(source_types)];
	size_t source_count;
	struct drain drain;
	ARRAY(struct pollfd) waits; /* the signals, then the drain's descriptors */
	bool watch_drain;

	struct schedule due;
	int64_t started_ns;
	int64_t polled_ns;
	int64_t settled_ns;
	int64_t watermark_ns;
	struct stop_request stop;
	bool reap_orphans;
};

/* Marks the start of a pass over the sources, where counters or registers were asked for. */
static void put_poll(struct recorder *r, int64_t now_ns)
{
	struct record record = { RECORD_POLL, now_ns,
				 .poll = { r->common.turn, (uint64_t)now_ns,
					   clock_read_ns(CLOCK_REALTIME) } };

#if defined(__x86_64__) || defined(__i386__)
	record.poll.tsc = __builtin_ia32_rdtsc();
#endif
	if (r->plan.events.count)
		source_put(&r->host, &record);
}

static int add_wait(struct recorder *r, int fd, struct error *err)
{
	struct pollfd *wait = ARRAY_PUSH(&r->waits, err);

	if (!wait)
		return -1;
	*wait = (struct pollfd){ .fd = fd, .events = POLLIN };
	return 0;
}

int recorder_set_drain(struct recorder *r, const struct drain *drain, struct error *err)
{
	for (size_t i = 0; i < drain->fd_count; i++) {
		if (add_wait(r, drain->fds[i], err) < 0)
			return -1;
	}
	r->drain = *drain;
	return 0;
}

static void trigger_by_itself(struct recorder *r, const char *kind, const char *detail)
{
	if (r->host.options->keep_last_ns)
		source_trigger(&r->host, &(struct record_trigger){ bytes_of(kind), bytes_of(detail),
								   UNKNOWN });
}

static int open_log(struct recorder *r, struct error *err)
{
	r->common.store = store_create(r->host.options, &r->user, err);
	return r->common.store ? 0 : -1;
}

static int fork_command(struct recorder *r, struct error *err)
{
	const struct options *options = r->host.options;
	struct command_setup setup = {
		.argv = options->command,
		.user = r->user.known && !options->keep_root ? &r->user : NULL,
		.signals = &r->signals,
		.stdout_to_stderr = store_is_stdout(r->common.store),
	};

	if (options->command && command_init(&r->command, &setup, err) < 0)
		return -1;
	r->host.command_pid = r->command.pid;
	r->host.command_user = options->command ? setup.user : NULL;
	return 0;
}

static int create_sources(struct recorder *r, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(source_types); i++) {
		struct source source = { .type = source_types[i] };
		int created = source.type->create(&r->host, &source.state, err);

		if (created < 0)
			return -1;
		if (created)
			r->sources[r->source_count++] = source;
	}
	if (!r->source_count && !r->command.pid)
		return error_set(err, "there is nothing to record; name a command, a counter (-e) "
				      "or a tracepoint (-t), or see --check");
	return 0;
}

static void destroy_sources(struct recorder *r)
{
	while (r->source_count) {
		const struct source *source = &r->sources[--r->source_count];

		source->type->destroy(source->state);
	}
}

/* Does everything that can fail before the command runs. */
static int prepare(struct recorder *r, struct error *err)
{
	/* Opening a FIFO waits for its reader, so signals must still work then. */
	if (event_plan_init(&r->plan, r->host.options, err) < 0 ||
	    user_init_from_sudo(&r->user, err) < 0 || open_log(r, err) < 0 ||
	    signals_init(&r->signals, err) < 0 || add_wait(r, r->signals.fd, err) < 0 ||
	    fork_command(r, err) < 0)
		return -1;
	perf_raise_file_limit(); /* the command was forked with the old one */
	run_info_write(&r->host);
	if (create_sources(r, err) < 0)
		return -1;

	r->polled_ns = clock_now_ns();
	put_poll(r, r->polled_ns);
	r->common.turn = r->plan.group_count ? 1 : 0;
	for (size_t i = 0; i < r->source_count; i++) {
		if (r->sources[i].type->start(r->sources[i].state, err) < 0)
			return -1;
	}
	r->started_ns = clock_now_ns();
	source_put(&r->host, &(struct record){ .type = RECORD_START, .ts_ns = r->started_ns });
	return store_settle(r->common.store, &r->signals, false, err);
}

/* The first time after @now_ns on the grid through @due_ns. Missed turns are not made up. */
static int64_t next_turn(int64_t due_ns, int64_t period_ns, int64_t now_ns)
{
	return due_ns + ((now_ns - due_ns) / period_ns + 1) * period_ns;
}

static void refresh_sources(struct recorder *r, int64_t now_ns)
{
	for (size_t i = 0; i < r->source_count; i++) {
		if (r->sources[i].type->refresh)
			r->sources[i].type->refresh(r->sources[i].state);
	}
	r->due.refresh_ns = now_ns + REFRESH_PERIOD_NS;
}

/* Totals lose nothing by it, but readings do, and so do threads that came and went meanwhile. */
static void note_late_poll(struct recorder *r, int64_t now_ns)
{
	int64_t missed = (now_ns - r->due.poll_ns) / r->host.options->interval_ns;

	if (now_ns - r->due.poll_ns < HELD_UP_NS || !missed || r->source_count == !!r->drain.run)
		return;
	source_put(
		&r->host,
		&(struct record){
			RECORD_GAP, MAX(r->due.poll_ns, r->watermark_ns),
			.gap = {
				bytes_of("polls"), UNKNOWN, now_ns, missed,
				bytes_of(
					"the recorder was stopped, starved of CPU, or held up by its output") } });
}

static int poll_sources(struct recorder *r, int64_t now_ns, struct error *err)
{
	note_late_poll(r, now_ns);
	if (now_ns >= r->due.refresh_ns)
		refresh_sources(r, now_ns);
	put_poll(r, now_ns);
	if (r->plan.group_count)
		r->common.turn = r->common.turn % r->plan.group_count + 1;

	for (size_t i = 0; i < r->source_count; i++) {
		const struct source *source = &r->sources[i];

		if (source->type->poll && source->type->poll(source->state, err) < 0)
			return -1;
	}
	/* Only now, so that the poll has seen their last totals. */
	if (r->reap_orphans)
		command_reap_orphans(&r->command);
	r->reap_orphans = false;
	r->polled_ns = now_ns;
	if (r->host.options->live) {
		r->polled_ns = clock_now_ns() + 1;
		r->due.flush_ns = now_ns;
	}
	if (now_ns >= r->due.poll_ns)
		r->due.poll_ns = next_turn(r->due.poll_ns, r->host.options->interval_ns, now_ns);
	return 0;
}

static int run_drain(struct recorder *r, int64_t now_ns, struct error *err)
{
	struct drain_result result;
	bool on_time = now_ns >= r->due.drain_ns;

	if (r->drain.run(r->drain.context, &result, err) < 0)
		return -1;
	r->settled_ns = result.settled_ns;
	/* Before Linux 6.1 a single event makes a buffer readable: then leave it to the timer. */
	r->watch_drain = on_time || result.busy;
	r->due.drain_ns = result.more ? now_ns : next_turn(r->started_ns, DRAIN_PERIOD_NS, now_ns);
	return 0;
}

/* Whatever happened before the cut goes before it, and what a new reader needs comes after. */
static int cut(struct recorder *r, int64_t now_ns, struct error *err)
{
	if ((r->drain.run && run_drain(r, now_ns, err) < 0) ||
	    store_cut(r->common.store, now_ns, err) < 0)
		return -1;
	refresh_sources(r, now_ns);
	return 0;
}

static int run_pass(struct recorder *r, bool filling, struct error *err)
{
	int64_t now_ns = clock_now_ns();
	bool cutting = now_ns >= store_cut_due_ns(r->common.store);
	bool everything = cutting || r->stop.dump || now_ns >= store_dump_due_ns(r->common.store);

	if (cutting && cut(r, now_ns, err) < 0)
		return -1;
	if ((everything || now_ns >= r->due.poll_ns) && poll_sources(r, clock_now_ns(), err) < 0)
		return -1;
	if (r->drain.run && (everything || filling || now_ns >= r->due.drain_ns) &&
	    run_drain(r, now_ns, err) < 0)
		return -1;
	r->stop.dump = false;

	int64_t watermark_ns = MIN(r->polled_ns, r->settled_ns);

	if (watermark_ns > r->watermark_ns) {
		r->watermark_ns = watermark_ns;
		source_put(&r->host,
			   &(struct record){ .type = RECORD_WATERMARK, .ts_ns = watermark_ns });
	}
	if (store_tend_dump(r->common.store, now_ns, err) < 0)
		return -1;
	if (now_ns < r->due.flush_ns)
		return 0;
	r->due.flush_ns = next_turn(r->due.flush_ns, FLUSH_PERIOD_NS, now_ns);
	return store_flush(r->common.store, err);
}

static int64_t next_wake_ns(const struct recorder *r, int64_t now_ns)
{
	const struct schedule *due = &r->due;
	int64_t store_ns =
		MIN(store_cut_due_ns(r->common.store), store_dump_due_ns(r->common.store));
	int64_t work_ns = MIN(MIN(due->poll_ns, due->drain_ns), MIN(due->flush_ns, store_ns));

	return MIN(r->congested ? now_ns + CONGESTION_PAUSE_NS : work_ns, due->end_ns);
}

static void take_signals(struct recorder *r)
{
	r->stop = signals_take(&r->signals);
	r->reap_orphans = r->command.pid && !command_has_ended(&r->command);
	if (r->stop.dump && !r->host.options->keep_last_ns)
		text_message("SIGUSR1 asks for a dump, which needs --keep-last");
	if (r->stop.dump)
		trigger_by_itself(r, TRIGGER_SIGNAL, "SIGUSR1");
}

/* Sleeps until there is work. Returns 1 if a kernel buffer is filling up, else 0, or -1. */
static int wait_for_work(struct recorder *r, struct error *err)
{
	int64_t now_ns = clock_now_ns();
	int64_t left_ns = MAX(next_wake_ns(r, now_ns) - now_ns, 0);
	struct timespec timeout = { (time_t)(left_ns / NS_PER_S), (long)(left_ns % NS_PER_S) };
	int ready = ppoll(r->waits.items, r->watch_drain && !r->congested ? r->waits.count : 1,
			  &timeout, NULL);

	if (ready < 0)
		return errno == EINTR ? 0 : error_errno(err, errno, "cannot wait for events");
	if (r->waits.items[0].revents) {
		take_signals(r);
		ready--;
	}
	return ready > 0;
}

static int loop(struct recorder *r, struct error *err)
{
	const struct options *options = r->host.options;

	r->due = (struct schedule){
		.poll_ns = r->started_ns + options->interval_ns,
		.drain_ns = r->drain.run ? r->started_ns + DRAIN_PERIOD_NS : NEVER,
		.flush_ns = r->started_ns + FLUSH_PERIOD_NS,
		.refresh_ns = r->started_ns + REFRESH_PERIOD_NS,
		.end_ns = options->duration_ns ? r->started_ns + options->duration_ns : NEVER,
	};
	r->settled_ns = r->drain.run ? 0 : NEVER;
	r->watch_drain = true;
	for (;;) {
		int filling = wait_for_work(r, err);

		if (filling < 0)
			return -1;
		if (r->stop.signal || r->command.ended_ns || clock_now_ns() >= r->due.end_ns)
			return 0;

		int congested = store_is_congested(r->common.store, err);
		r->congested = congested > 0;
		if (congested < 0 || (!congested && run_pass(r, filling, err) < 0))
			return -1;
	}
}

/* Tells the command to end if it has not, and stores its totals. Returns the exit status. */
static int finish_command(struct recorder *r, int64_t ts_ns)
{
	struct record record = { .type = RECORD_USAGE, .ts_ns = ts_ns };
	bool running = !command_has_ended(&r->command);
	bool timed_out = running && !r->stop.signal;

	if (running)
		command_signal(&r->command,
			       timed_out ? (struct stop_request){ .signal = SIGTERM } : r->stop);
	if (!command_wait(&r->command, &r->signals, clock_now_ns() + GRACE_NS, &record.usage)) {
		source_note(&r->host, "command",
			    "%s did not end, and is left running; end it with kill -9 %d",
			    r->command.program, r->command.pid);
		return timed_out ? 0 : 128 + r->stop.signal;
	}
	source_put(&r->host, &record);
	/* Ending at the duration is what was asked for. */
	if (timed_out && record.usage.exit_status == 128 + SIGTERM)
		return 0;
	return (int)record.usage.exit_status;
}

static void print_closing_line(const struct recorder *r, const struct record *end)
{
	const struct source_totals *totals = &r->common.totals;

	text_message("%s: %s events and %s samples in %s, %s, %s lost%s, recorder CPU %s",
		     store_name(r->common.store), units_count(totals->events).text,
		     units_count(totals->samples).text, units_time(end->ts_ns - r->started_ns).text,
		     units_size(store_size(r->common.store)).text, units_count(totals->lost).text,
		     totals->uncounted_gaps ? " and more uncounted" : "",
		     units_time(end->end.recorder_cpu_ns).text);
}

/* Takes the last samples and closes the log. Returns the exit status, or -1. */
static int finish(struct recorder *r, struct error *err)
{
	note_late_poll(r, clock_now_ns());
	trigger_by_itself(r, TRIGGER_END,
			  r->command.ended_ns ? "the command ended" : "the recording was stopped");
	put_poll(r, clock_now_ns());
	for (size_t i = r->source_count; i-- > 0;) {
		if (r->sources[i].type->stop(r->sources[i].state, err) < 0)
			return -1;
	}

	struct record end = { .type = RECORD_END, .ts_ns = clock_now_ns() };

	/* The command may take a while to end. A failure here is kept for the check below. */
	store_flush(r->common.store, err);

	int status = r->command.pid ? finish_command(r, end.ts_ns) : 0;

	destroy_sources(r);
	end.end.recorder_cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	if (store_finish(r->common.store, &end, &r->signals, r->stop.signal, err) < 0)
		return -1;
	print_closing_line(r, &end);
	return status;
}

/* The recording has failed. That is no reason to end the command, so it gets to finish. */
static int abandon(struct recorder *r, const struct error *cause)
{
	struct record_usage usage;
	struct error ignored;

	text_message("%s", cause->text);
	store_flush(r->common.store, &ignored);
	destroy_sources(r);
	if (r->command.pid)
		command_wait(&r->command, &r->signals, NEVER, &usage);
	store_settle(r->common.store, &r->signals, true, &ignored);
	return STATUS_RECORDER_FAILED;
}

static void recorder_deinit(struct recorder *r)
{
	destroy_sources(r);
	command_deinit(&r->command);
	store_destroy(r->common.store);
	close_fd(&r->signals.fd);
	user_deinit(&r->user);
	event_plan_deinit(&r->plan);
	free(r->waits.items);
}

int recorder_run(const struct options *options, struct error *err)
{
	AUTO(recorder_deinit) struct recorder r = { .host.options = options, .signals.fd = -1 };

	r.host.recorder = &r;
	r.host.common = &r.common;
	r.host.plan = &r.plan;
	if (prepare(&r, err) < 0)
		return -1;

	int status = r.command.pid ? command_release(&r.command, err) : 0;

	if (status != 0) {
		text_message("%s", err->text);
		return status;
	}
	if (store_commit(r.common.store, err) < 0 || loop(&r, err) < 0)
		return abandon(&r, err);
	status = finish(&r, err);
	return status < 0 ? abandon(&r, err) : status;
}

void recorder_check(const struct options *options, FILE *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(source_types); i++)
		source_types[i]->check(options, out);
}
