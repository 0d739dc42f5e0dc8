/* Marks the threads that may have run. The header describes the method. */
#include "record/threads/activity.h"

#include <sys/ioctl.h>
#include <time.h>

#include "record/perf/cpu_watch.h"
#include "record/perf/perf.h"
#include "record/perf/ring.h"
#include "record/system/cpus.h"
#include "record/threads/thread.h"

/* About 2,700 switches. Any more in one interval cost the machine more than the clocks would. */
#define RING_BYTES (128 << 10)
/* After a ring has filled, switches are left alone for this many polls. */
#define PAUSE_POLLS 100
/* No record of ours is longer, even with the notice of a loss before it. */
#define MAX_RECORD_BYTES 64

struct cpu_ring {
	int fd;
	struct perf_ring records;
	struct cpu_watch online;
};

/* The body of a switch's record is two of these: the other thread, then the one that wrote it. */
struct ids {
	uint32_t pid, tid;
};

struct activity {
	struct process_set *processes;
	struct map *threads;
	ARRAY(struct cpu_ring) rings; /* one for each CPU, or none */
	uint64_t resume_poll;	      /* the one that enables the events; 0 if they are enabled */
};

static void close_rings(struct activity *a)
{
	for (size_t i = 0; i < a->rings.count; i++) {
		perf_ring_deinit(&a->rings.items[i].records);
		close_fd(&a->rings.items[i].fd);
		cpu_watch_close(&a->rings.items[i].online);
	}
	a->rings.count = 0;
}

static bool add_ring(struct activity *a, int cpu)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.sample_type = PERF_SAMPLE_TID,
					.sample_id_all = 1,
					.exclude_kernel = 1,
					.context_switch = 1,
					.disabled = 1 };
	struct error ignored;
	struct cpu_ring *ring = ARRAY_PUSH(&a->rings, &ignored);

	if (!ring)
		return false;
	*ring = (struct cpu_ring){ .fd = -1 };
	if (cpu_watch_open(&ring->online, cpu) != 0)
		return false;
	ring->fd = perf_open(&attr, -1, cpu, -1);
	return ring->fd >= 0 &&
	       perf_ring_init(&ring->records, ring->fd, RING_BYTES, "switches", &ignored) == 0;
}

/* A refusal needs no note, since the clocks give the same result. */
static void open_rings(struct activity *a)
{
	cpu_list cpus = { 0 };
	struct error ignored;
	bool opened = cpu_list_online("", &cpus, &ignored) == 0;

	for (size_t i = 0; opened && i < cpus.count; i++)
		opened = add_ring(a, cpus.items[i]);
	if (!opened)
		close_rings(a);
	free(cpus.items);
}

struct activity *activity_create(struct process_set *processes, struct map *threads,
				 struct error *err)
{
	struct activity *a = allocate(1, sizeof(*a), err);

	if (!a)
		return NULL;
	*a = (struct activity){ .processes = processes, .threads = threads, .resume_poll = 1 };
	open_rings(a);
	return a;
}

void activity_destroy(struct activity *a)
{
	if (!a)
		return;
	close_rings(a);
	free(a->rings.items);
	free(a);
}

static void control_events(struct activity *a, unsigned request)
{
	for (size_t i = 0; i < a->rings.count; i++)
		if (ioctl(a->rings.items[i].fd, request, 0) < 0)
			close_rings(a);
}

static bool watches_every_cpu(const struct activity *a)
{
	for (size_t i = 0; i < a->rings.count; i++)
		if (!cpu_watch_is_intact(&a->rings.items[i].online))
			return false;
	return sysconf(_SC_NPROCESSORS_ONLN) == (long)a->rings.count;
}

static void mark_ids(struct activity *a, struct ids ids, uint64_t poll)
{
	struct process *process = map_get(&a->processes->processes, ids.pid);
	struct thread *t = map_get(a->threads, ids.tid);

	if (process)
		process->stirred_poll = poll;
	if (t)
		t->stirred = true;
}

/* Finishes a round. Returns 1, 0 if it has the notice of a loss, or -1. */
static int mark_ring(struct activity *a, struct perf_ring *ring, uint64_t poll, struct error *err)
{
	bool whole = true;
	struct perf_record record;
	struct ids ids[2];
	int found;

	while ((found = perf_ring_next(ring, &record, err)) > 0) {
		whole &= record.type != PERF_RECORD_LOST;
		if (record.type != PERF_RECORD_SWITCH_CPU_WIDE || record.body.size < sizeof(ids))
			continue;
		memcpy(ids, record.body.data, sizeof(ids));
		mark_ids(a, ids[0], poll);
		mark_ids(a, ids[1], poll);
	}
	perf_ring_end(ring);
	return found < 0 ? -1 : whole;
}

/* Returns 1 if the switches tell all that has happened since the previous poll, 0 if not, or -1. */
static int mark_switched(struct activity *a, uint64_t poll, struct error *err)
{
	bool whole = true, full = false;

	if (!a->rings.count || poll < a->resume_poll)
		return 0;
	if (a->resume_poll) {
		a->resume_poll = 0;
		control_events(a, PERF_EVENT_IOC_ENABLE);
		return 0;
	}
	for (size_t i = 0; i < a->rings.count; i++) {
		struct perf_ring *ring = &a->rings.items[i].records;

		full |= perf_ring_begin(ring) < MAX_RECORD_BYTES;

		int result = mark_ring(a, ring, poll, err);

		if (result < 0)
			return -1;
		whole &= result > 0;
	}
	if (!watches_every_cpu(a)) {
		close_rings(a);
		return 0;
	}
	/* A notice alone is no reason to pause: it may be of the loss that caused the last pause.
	 */
	if (full) {
		a->resume_poll = poll + PAUSE_POLLS;
		control_events(a, PERF_EVENT_IOC_DISABLE);
	}
	return whole && !full;
}

/* The id is what clock_getcpuclockid() gives, without its system call. UNKNOWN if @pid is gone. */
static int64_t process_cpu_ns(pid_t pid)
{
	struct timespec used;

	if (clock_gettime((clockid_t)(~(unsigned)pid << 3 | 2), &used) < 0)
		return UNKNOWN;
	return used.tv_sec * NS_PER_S + used.tv_nsec;
}

static void mark_by_clocks(struct activity *a, uint64_t poll, bool everything)
{
	struct process *process;
	struct thread *t;

	map_for_each(&a->processes->processes, process) {
		int64_t cpu_ns = process_cpu_ns(process->pid);

		if (everything || cpu_ns == UNKNOWN || cpu_ns != process->cpu_ns)
			process->stirred_poll = poll;
		process->cpu_ns = cpu_ns;
	}
	map_for_each(a->threads, t) {
		process = map_get(&a->processes->processes, (uint64_t)t->totals.pid);
		t->stirred |= !process || process->stirred_poll == poll;
	}
}

int activity_mark(struct activity *a, uint64_t poll, struct error *err)
{
	int known = mark_switched(a, poll, err);

	/*
	 * A thread that has only just begun to run is not on its clock yet. If the next poll is to
	 * rely on switches, it would miss that thread, so this one reads everything.
	 */
	if (known == 0)
		mark_by_clocks(a, poll, a->rings.count && !a->resume_poll);
	return known < 0 ? -1 : 0;
}
