/*
 * Each thread's CPU time and name, from /proc. An idle thread costs one read of its schedstat.
 *
 * /proc cannot tell what a thread ran between the last poll and its exit, so perf's task-clock
 * does. That clock also counts time stolen by a hypervisor, so it is trusted only over short
 * spans: a busy thread gets a clock of its own, read at each poll, and the whole-life figure from
 * exits.h serves threads that ran little or that no poll saw. All figures are totals, and a
 * thread is written from one entry only, so nothing is counted twice.
 */
#include <errno.h>
#include <fcntl.h>

#include "record/events/perf.h"
#include "record/source.h"
#include "record/threads/exits.h"
#include "record/threads/proc.h"
#include "record/threads/processes.h"

#define SOURCE_NAME "threads"
/* A thread that has run this long gets a clock of its own. */
#define BUSY_NS (10 * NS_PER_MS)
/* Left for other sources, and for files that are opened for one read. */
#define SPARE_DESCRIPTORS 32
/* A sleeping thread can be renamed by another; its name is read once in this many polls. */
#define NAME_POLLS 64

struct thread {
	struct record_thread totals; /* as last written; start_ticks is UNKNOWN before that */
	struct proc_schedstat schedstat;
	char name[64];
	int schedstat_fd;
	int stat_fd;
	int clock_fd;
	bool clock_tried;
	int64_t clock_ns;    /* clock_fd's reading that goes with the totals */
	int64_t exit_cpu_ns; /* from the exit watch, or UNKNOWN */
	bool zombie;	     /* the totals are final */
	bool gone;
};

struct threads {
	const struct source_host *host;
	struct process_set processes;
	struct exit_watch *exits; /* may be NULL */
	struct map by_tid;
	ARRAY(struct thread *) list; /* as found, so a main thread is named before the others */
	tid_list tids;
	int proc_fd;
	int fd_limit;
	bool has_schedstat;
	bool write_all;
	bool stopping;
	bool noted_exits;
	int64_t tick_ns;
	int64_t first_ticks; /* when recording began */
	int64_t now_ns;
	int64_t since_ns;
	uint64_t polls;
	uint64_t active_poll; /* the latest to find that a thread had run or ended */
};

static void thread_destroy(struct thread *t)
{
	close_fd(&t->schedstat_fd);
	close_fd(&t->stat_fd);
	close_fd(&t->clock_fd);
	free(t);
}

/* A time on our clock as /proc gives start times, which include time suspended. */
static int64_t ticks_since_boot(const struct threads *s, int64_t ts_ns)
{
	return (ts_ns + clock_read_ns(CLOCK_BOOTTIME) - clock_now_ns()) / s->tick_ns;
}

/* Empty once the thread is gone. Leaves the file open in *@fd if @keep and descriptors allow. */
static struct bytes read_file(const struct threads *s, const struct thread *t, const char *name,
			      int *fd, bool keep, char text[PROC_TEXT_SIZE])
{
	if (*fd < 0) {
		(void)snprintf(text, PROC_TEXT_SIZE, "%d/task/%d/%s", (int)t->totals.pid,
			       (int)t->totals.tid, name);
		*fd = openat(s->proc_fd, text, O_RDONLY | O_CLOEXEC);
		if (*fd < 0)
			return (struct bytes){ 0 };
	} else {
		keep = true;
	}

	ssize_t size = pread(*fd, text, PROC_TEXT_SIZE, 0);

	if (!keep || *fd >= s->fd_limit)
		close(take_fd(fd));
	return (struct bytes){ text, size < 0 ? 0 : (size_t)size };
}

static void put_name(const struct threads *s, int64_t pid, int64_t tid, const char *name)
{
	struct record record = { .type = RECORD_TASK, .ts_ns = s->now_ns };

	record.task = (struct record_task){ .tid = tid, .pid = pid, .name = bytes_of(name) };
	source_put(s->host, &record);
}

static void put_totals(const struct threads *s, const struct record_thread *totals)
{
	struct record record = { .type = RECORD_THREAD, .ts_ns = s->now_ns, .thread = *totals };

	record.thread.since_ns = s->since_ns;
	source_put(s->host, &record);
}

/* perf knows neither the split between user and system nor the wait. */
static void put_final(const struct threads *s, struct record_thread totals, int64_t cpu_ns)
{
	totals.cpu_ns = cpu_ns;
	totals.user_ns = totals.system_ns = totals.wait_ns = UNKNOWN;
	put_totals(s, &totals);
}

static void note_exits(struct threads *s, const char *cause)
{
	if (!s->noted_exits)
		source_note(s->host, SOURCE_NAME,
			    "CPU time between a thread's last sample and its exit is missing: %s",
			    cause);
	s->noted_exits = true;
}

static void open_clock(struct threads *s, struct thread *t)
{
	t->clock_tried = true;
	t->clock_fd = exit_clock_open((pid_t)t->totals.tid);
	if (t->clock_fd >= s->fd_limit) {
		close(take_fd(&t->clock_fd));
		errno = EMFILE;
	}
	if (t->clock_fd < 0 && errno != ESRCH && !s->exits)
		note_exits(s, perf_remedy(errno, false));
}

static void update_name(const struct threads *s, struct thread *t, struct bytes name, bool is_new)
{
	/* Until its exec, the command has the recorder's name. */
	if (s->polls == 0 && t->totals.tid == s->host->command_pid)
		return;
	name.size = MIN(name.size, sizeof(t->name) - 1);
	if (!is_new && !s->write_all && bytes_is(name, t->name))
		return;
	memcpy(t->name, name.data, name.size);
	t->name[name.size] = '\0';
	put_name(s, t->totals.pid, t->totals.tid, t->name);
}

static void update_totals(struct threads *s, struct thread *t, const struct proc_stat *stat,
			  bool is_new)
{
	struct record_thread now = t->totals;

	now.start_ticks = stat->start_ticks;
	now.born = is_new && s->polls > 0 && stat->start_ticks >= s->first_ticks;
	now.user_ns = stat->user_ticks * s->tick_ns;
	now.system_ns = stat->system_ticks * s->tick_ns;
	now.cpu_ns = s->has_schedstat ? t->schedstat.cpu_ns : now.user_ns + now.system_ns;
	now.wait_ns = s->has_schedstat ? t->schedstat.wait_ns : UNKNOWN;

	bool moved = now.cpu_ns != t->totals.cpu_ns || now.wait_ns != t->totals.wait_ns;

	if (!moved && !is_new && !s->write_all)
		return;
	put_totals(s, &now);
	t->totals = now;
	t->totals.born = false;
	/* Clocks on every thread of the machine would tax each context switch. */
	if (!t->clock_tried && moved && now.cpu_ns >= BUSY_NS && !t->zombie && !s->processes.all &&
	    (!is_new || now.born))
		open_clock(s, t);
}

/* Writes what has changed. False if the thread is gone. */
static bool sample(struct threads *s, struct thread *t)
{
	bool is_new = t->totals.start_ticks == UNKNOWN;
	struct proc_schedstat schedstat = { 0 };
	char text[PROC_TEXT_SIZE];
	struct proc_stat stat;
	bool ran = true;

	if (s->has_schedstat) {
		if (!proc_parse_schedstat(
			    read_file(s, t, "schedstat", &t->schedstat_fd, true, text), &schedstat))
			return false;
		ran = memcmp(&schedstat, &t->schedstat, sizeof(schedstat)) != 0;
	}
	if (ran)
		s->active_poll = s->polls;
	if (!ran && !is_new && !s->write_all && !s->stopping &&
	    ((uint64_t)t->totals.tid + s->polls) % NAME_POLLS != 0)
		return true;

	int64_t clock_ns = ran ? exit_clock_read(t->clock_fd) : UNKNOWN;

	if (!proc_parse_stat(read_file(s, t, "stat", &t->stat_fd, ran && !is_new, text), &stat) ||
	    (!is_new && stat.start_ticks != t->totals.start_ticks))
		return false;
	/* Only a thread that was a zombie before schedstat was read has run its last. */
	t->zombie = stat.state == 'Z' && !ran;
	t->schedstat = schedstat;
	if (clock_ns != UNKNOWN)
		t->clock_ns = clock_ns;
	update_name(s, t, stat.name, is_new);
	update_totals(s, t, &stat, is_new);
	return true;
}

/* Starts to follow a thread, unless it is known or gone. */
static int adopt(struct threads *s, pid_t pid, pid_t tid, struct error *err)
{
	if (map_get(&s->by_tid, (uint64_t)tid))
		return 0;

	struct thread *t = allocate(1, sizeof(*t), err);

	if (!t)
		return -1;
	t->totals = (struct record_thread){ .pid = pid, .tid = tid, .start_ticks = UNKNOWN };
	t->schedstat_fd = t->stat_fd = t->clock_fd = -1;
	t->exit_cpu_ns = UNKNOWN;
	if (!sample(s, t)) {
		thread_destroy(t);
		return 0;
	}

	struct thread **item = ARRAY_PUSH(&s->list, err);

	if (!item) {
		thread_destroy(t);
		return -1;
	}
	*item = t;
	return map_put(&s->by_tid, (uint64_t)tid, t, err);
}

/*
 * A thread must run to start another, so while all of ours sleep, new ids are other people's. One
 * more poll looks, for what began during the last scan, and so does the final one.
 */
static bool may_have_new_threads(struct threads *s)
{
	return (s->processes.all || s->stopping || s->polls <= s->active_poll + 1) &&
	       process_set_is_stale(&s->processes);
}

static int find_new_threads(struct threads *s, struct error *err)
{
	struct process *process;

	if (!may_have_new_threads(s))
		return 0;
	if (process_set_scan(&s->processes, err) < 0)
		return -1;
	for (size_t i = 0; i < s->list.count; i++) {
		process = map_get(&s->processes.processes, (uint64_t)s->list.items[i]->totals.pid);
		if (process)
			process->threads++;
	}
	map_for_each(&s->processes.processes, process) {
		int64_t known = (int64_t)process->threads;

		process->threads = 0;
		if (!process->followed ||
		    (known && known == process_count_threads(s->proc_fd, process->pid)))
			continue;
		if (process_list_threads(s->proc_fd, process->pid, &s->tids, err) < 0)
			return -1;
		for (size_t i = 0; i < s->tids.count; i++)
			if (adopt(s, process->pid, s->tids.items[i], err) < 0)
				return -1;
	}
	return 0;
}

/* Gives @exit to the thread that it is about, if that one is followed, and marks it as used. */
static void claim_exit(struct threads *s, struct thread_exit *exit)
{
	struct thread *t = map_get(&s->by_tid, (uint64_t)exit->tid);

	if (!t || t->totals.pid != exit->pid || (t->gone && t->exit_cpu_ns != UNKNOWN))
		return;
	t->exit_cpu_ns = exit->cpu_ns;
	if (t->gone && exit->name[0] && strcmp(exit->name, t->name) != 0)
		put_name(s, exit->pid, exit->tid, exit->name);
	exit->tid = 0;
}

static void retire_gone(struct threads *s)
{
	size_t kept = 0;

	for (size_t i = 0; i < s->list.count; i++) {
		struct thread *t = s->list.items[i];

		if (!t->gone) {
			s->list.items[kept++] = t;
			continue;
		}

		s->active_poll = s->polls;

		int64_t clock_ns = exit_clock_read(t->clock_fd);
		int64_t cpu_ns = clock_ns == UNKNOWN ? t->exit_cpu_ns
						     : t->totals.cpu_ns + clock_ns - t->clock_ns;

		if (!t->zombie && cpu_ns > t->totals.cpu_ns)
			put_final(s, t->totals, cpu_ns);
		map_remove(&s->by_tid, (uint64_t)t->totals.tid);
		thread_destroy(t);
	}
	s->list.count = kept;
}

/* Writes the threads that began and ended between two polls. */
static int put_unseen(struct threads *s, const struct exit_batch *batch, struct error *err)
{
	for (size_t i = 0; i < batch->count; i++) {
		struct thread_exit *exit = &batch->exits[i];

		/* One that lingers in /proc is followed there, or a later scan would repeat it. */
		if (exit->tid && adopt(s, exit->pid, exit->tid, err) < 0)
			return -1;
		claim_exit(s, exit);
		/* A main thread exits last, but its name is needed first. */
		if (exit->tid == exit->pid && exit->name[0])
			put_name(s, exit->pid, exit->tid, exit->name);
	}
	for (size_t i = 0; i < batch->count; i++) {
		const struct thread_exit *exit = &batch->exits[i];
		struct record_thread totals = { .pid = exit->pid, .tid = exit->tid, .born = true };

		if (!exit->tid)
			continue;
		if (exit->tid != exit->pid && exit->name[0])
			put_name(s, exit->pid, exit->tid, exit->name);
		totals.start_ticks = ticks_since_boot(s, exit->start_ns);
		put_final(s, totals, exit->cpu_ns);
	}
	return 0;
}

static void put_loss(const struct threads *s)
{
	struct record record = { .type = RECORD_GAP, .ts_ns = s->since_ns };

	record.gap = (struct record_gap){
		.source = bytes_of(SOURCE_NAME),
		.cpu = UNKNOWN,
		.to_ns = s->now_ns,
		.lost = UNKNOWN,
		.reason = bytes_of("too many threads began and ended; use a shorter --interval"),
	};
	source_put(s->host, &record);
}

static int threads_poll(void *source, struct error *err)
{
	struct threads *s = source;
	struct exit_batch batch = { 0 };

	s->since_ns = s->now_ns;
	s->now_ns = clock_now_ns();
	for (size_t i = 0; i < s->list.count; i++)
		s->list.items[i]->gone = !sample(s, s->list.items[i]);
	if (s->exits && exit_watch_drain(s->exits, &batch, err) < 0)
		return -1;
	if (batch.lost)
		put_loss(s);
	for (size_t i = 0; i < batch.count; i++)
		claim_exit(s, &batch.exits[i]);
	retire_gone(s);
	if (find_new_threads(s, err) < 0 || put_unseen(s, &batch, err) < 0)
		return -1;
	s->write_all = false;
	s->polls++;
	return 0;
}

static int threads_start(void *source, struct error *err)
{
	struct threads *s = source;

	s->now_ns = UNKNOWN;
	s->first_ticks = ticks_since_boot(s, clock_now_ns());
	return threads_poll(s, err);
}

static int threads_stop(void *source, struct error *err)
{
	struct threads *s = source;

	s->stopping = true;
	return threads_poll(s, err);
}

static void threads_refresh(void *source)
{
	struct threads *s = source;

	s->write_all = true;
}

static void threads_destroy(void *source)
{
	struct threads *s = source;

	if (!s)
		return;
	for (size_t i = 0; i < s->list.count; i++)
		thread_destroy(s->list.items[i]);
	exit_watch_destroy(s->exits);
	process_set_deinit(&s->processes);
	map_deinit(&s->by_tid);
	free((void *)s->list.items);
	free(s->tids.items);
	free(s);
}

static int choose_processes(struct threads *s, struct error *err)
{
	const struct options *options = s->host->options;
	struct error refusal;

	for (size_t i = 0; i < options->pids.count; i++)
		if (process_set_follow(&s->processes, options->pids.items[i], err) < 0)
			return -1;
	if (!s->host->command_pid || (options->pids.count && !options->all))
		return 1;
	if (process_set_follow(&s->processes, s->host->command_pid, &refusal) < 0) {
		source_note(s->host, SOURCE_NAME, "not recorded: the command is not in %s/proc",
			    options->sysroot);
		return 0;
	}
	s->processes.reaper = getpid();
	s->exits = exit_watch_create(s->host->command_pid, options->sysroot, &refusal);
	if (!s->exits)
		note_exits(s, refusal.text);
	return 1;
}

static int threads_init(struct threads *s, struct error *err)
{
	const struct options *options = s->host->options;

	s->fd_limit = perf_raise_file_limit() - SPARE_DESCRIPTORS;
	s->tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
	if (process_set_init(&s->processes, options->sysroot, options->all, err) < 0) {
		if (options->pids.count)
			return -1;
		source_note(s->host, SOURCE_NAME, "not recorded: %s", err->text);
		return 0;
	}
	s->proc_fd = dirfd(s->processes.proc);
	s->has_schedstat = faccessat(s->proc_fd, "self/schedstat", R_OK, 0) == 0;
	if (!s->has_schedstat)
		source_note(s->host, SOURCE_NAME,
			    "times are whole ticks and waits unknown; that takes a kernel with "
			    "CONFIG_SCHED_INFO");
	return choose_processes(s, err);
}

static int threads_create(const struct source_host *host, void **ret, struct error *err)
{
	if (!host->options->defaults && host->options->pids.count == 0)
		return 0;

	struct threads *s = allocate(1, sizeof(*s), err);

	if (!s)
		return -1;
	s->host = host;

	int result = threads_init(s, err);

	if (result > 0)
		*ret = s;
	else
		threads_destroy(s);
	return result;
}

static void threads_check(const struct options *options, FILE *out)
{
	AUTO_BUFFER struct buffer path = { 0 };
	const char *times = "available";
	struct error err;

	buffer_printf(&path, "%s/proc/self", options->sysroot);

	AUTO_CLOSE int self = open(buffer_string(&path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct exit_watch *exits = exit_watch_create(getpid(), options->sysroot, &err);

	if (self < 0)
		times = "unavailable: mount /proc";
	else if (faccessat(self, "schedstat", R_OK, 0) < 0)
		times = "in whole ticks: the kernel lacks CONFIG_SCHED_INFO";
	(void)fprintf(out, "threads: %s\n", times);
	(void)fprintf(out, "  short-lived threads: %s%s\n",
		      exits ? "yes" : "no: ", exits ? "" : err.text);
	exit_watch_destroy(exits);
}

const struct source_type threads_source = {
	.name = SOURCE_NAME,
	.create = threads_create,
	.start = threads_start,
	.poll = threads_poll,
	.stop = threads_stop,
	.refresh = threads_refresh,
	.destroy = threads_destroy,
	.check = threads_check,
};
