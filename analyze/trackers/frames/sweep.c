/* Follows each process from edge to edge, and closes a frame at each of its boundaries. */
#include "analyze/trackers/frames/sweep.h"

/* Between vblanks, a process that had nothing under way for this long had nothing to draw. */
#define PAUSE_NS (250 * NS_PER_MS)
/* A thread that wakes this close to a vblank was woken by it. The event can follow the wake-up. */
#define VBLANK_WAKE_NS 50000

void sweep_deinit(struct sweep *s)
{
	struct frame_process *process;

	map_for_each(&s->processes, process) {
		for (size_t i = 0; i < process->series_end; i++) {
			if (process->open[i])
				map_deinit_free(&process->open[i]->blames);
			free(process->open[i]);
		}
		free(process->missed.items);
	}
	free(s->clocks.items);
	map_deinit_free(&s->processes);
	for (size_t i = 0; i < MAX_SERIES; i++)
		free(s->unshown[i].items);
}

struct frame_process *sweep_obtain_process(struct sweep *s, struct identity who, struct error *err)
{
	/* Without process ids, each thread stands for a process. */
	uint64_t key = who.pid != UNKNOWN ? (uint64_t)who.pid : ~(uint64_t)who.tid;
	struct frame_process *process = map_get(&s->processes, key);

	/* A marker can reveal the process of a thread that already has frames. */
	if (!process && (process = map_get(&s->processes, ~(uint64_t)who.tid))) {
		if (map_put(&s->processes, key, process, err) < 0)
			return NULL;
		map_remove(&s->processes, ~(uint64_t)who.tid);
		process->pid = who.pid;
	}
	if (!process && !(process = map_obtain(&s->processes, key, sizeof(*process), err)))
		return NULL;
	if (!process->thread_part)
		*process = (struct frame_process){ .pid = who.pid,
						   .tid = UNKNOWN,
						   .thread_part = PART_CPU_UNKNOWN };
	process->name = who.process ? who.process : process->name;
	return process;
}

/* A part's culprit is the process with the most of its time. */
static int add_blame(struct open_frame *open, enum part part, const char *name, int64_t ns,
		     struct error *err)
{
	int64_t *total_ns = map_obtain(&open->blames, (uint64_t)(uintptr_t)name * PART_COUNT + part,
				       sizeof(*total_ns), err);

	if (!total_ns)
		return -1;
	*total_ns += ns;
	if (*total_ns > open->most_blamed_ns[part]) {
		open->most_blamed_ns[part] = *total_ns;
		open->frame.culprits[part] = name;
	}
	return 0;
}

static void follow_sleeps(struct open_frame *open, enum part part, int64_t ns, int64_t until_ns)
{
	if (part == PART_CPU_WAITING)
		open->awake_waiting_ns += ns;
	if (part != PART_CPU_ASLEEP) {
		open->sleep_ns = 0;
		return;
	}
	open->awake_waiting_ns = 0;
	open->sleep_ns += ns;
	if (open->sleep_ns > open->longest_sleep_ns) {
		open->longest_sleep_ns = open->sleep_ns;
		open->woke_ns = until_ns;
	}
}

static int spend(struct frame_process *process, int64_t until_ns, struct error *err)
{
	int64_t ns = until_ns - process->now_ns;
	enum part part = 0;

	process->now_ns = until_ns;
	if (!ns)
		return 0;
	while (part < JOB_PARTS && !process->jobs[part])
		part++;
	if (part == JOB_PARTS)
		part = process->thread_part;

	/* There is no doubt while another job of the process surely executes. */
	const int64_t *sharing = process->sharing;
	bool doubtful = sharing[SHARING_ON_ENGINE] && part < JOB_PARTS &&
			process->jobs[PART_GPU] == sharing[SHARING_EXECUTING];
	bool contested = doubtful && sharing[SHARING_CONTESTED];
	bool blamed = contested || (part < BLAMED_PARTS && part != PART_GPU && part != PART_QUEUE);

	for (unsigned i = 0; i < process->series_end; i++) {
		struct open_frame *open = process->open[i];

		if (!open || !open->is_open)
			continue;
		(part < JOB_PARTS ? open->frame.parts_ns : open->unsubmitted_ns)[part] += ns;
		follow_sleeps(open, part, ns, until_ns);
		if (doubtful)
			open->frame.doubtful_ns[part] += ns;
		if (contested)
			open->frame.shared_ns += ns;
		if (blamed && add_blame(open, part, process->culprits[part], ns, err) < 0)
			return -1;
	}
	return 0;
}

static void submit(const struct sweep *s, struct open_frame *open)
{
	unsigned series = open->frame.series;

	/* A thread that missed a vblank and slept until the next was waiting for the display. */
	if (s->last_interrupt_ns[series] &&
	    llabs(open->woke_ns - s->last_interrupt_ns[series]) < VBLANK_WAKE_NS) {
		open->unsubmitted_ns[PART_CPU_ASLEEP] -= open->longest_sleep_ns;
		open->frame.parts_ns[PART_IDLE] += open->longest_sleep_ns;
	}
	for (enum part part = JOB_PARTS; part < PART_IDLE; part++) {
		open->frame.parts_ns[part] += open->unsubmitted_ns[part];
		open->unsubmitted_ns[part] = 0;
	}
	open->awake_waiting_ns = open->sleep_ns = open->longest_sleep_ns = 0;
	open->frame.submissions++;
}

/* The lowest reading during the frame, or else the last before it. */
static int64_t clock_since(const struct sweep *s, int64_t from_ns)
{
	const struct clock_reading *readings = s->clocks.items;
	size_t low = 0, high = s->clocks.count;

	if (!high--)
		return UNKNOWN;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (readings[middle].ts_ns < from_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return readings[low].hz;
}

static int take_clock(struct sweep *s, int64_t hz, struct error *err)
{
	while (s->clocks.count && s->clocks.items[s->clocks.count - 1].hz >= hz)
		s->clocks.count--;

	struct clock_reading *reading = ARRAY_PUSH(&s->clocks, err);
	if (reading)
		*reading = (struct clock_reading){ s->now_ns, hz };
	return reading ? 0 : -1;
}

static int close_frame(struct sweep *s, const struct frame_process *process,
		       struct open_frame *open, bool at_vblank, struct error *err)
{
	struct frame *frame = &open->frame;
	int64_t busy_ns = 0;

	if (!frame->submissions && !at_vblank)
		submit(s, open);
	/*
	 * After the last job and the last sleep, a wait for a CPU holds up the next marker. Running
	 * may be a frame limiter that spins, so that stays idle time.
	 */
	if (!at_vblank) {
		frame->parts_ns[PART_CPU_WAITING] += open->awake_waiting_ns;
		open->unsubmitted_ns[PART_CPU_WAITING] -= open->awake_waiting_ns;
	}
	for (enum part part = JOB_PARTS; part < PART_IDLE; part++)
		frame->parts_ns[PART_IDLE] += open->unsubmitted_ns[part];
	for (enum part part = 0; part < JOB_PARTS; part++)
		busy_ns += frame->parts_ns[part];
	frame->owner = process;
	frame->pid = process->pid;
	frame->process = process->name;
	frame->duration_ns = s->now_ns - frame->start_ns;
	frame->vblanks = s->vblanks[frame->series] - open->first_vblank;
	frame->suspect = losses_possible(&s->run->losses, frame->start_ns, s->now_ns);
	frame->has_sched = s->has_sched;
	frame->gpu_clock_hz = clock_since(s, frame->start_ns);
	frame->is_pause = at_vblank && (frame->start_ns < s->paused_ns[frame->series] ||
					frame->duration_ns - busy_ns > PAUSE_NS);
	return s->put(s->context, frame, err);
}

static int cross_boundary(struct sweep *s, struct frame_process *process, unsigned series,
			  bool at_vblank, struct error *err)
{
	struct open_frame **open = &process->open[series];

	if (!*open && !(*open = allocate(1, sizeof(**open), err)))
		return -1;
	process->series_end = MAX(process->series_end, series + 1);
	if (spend(process, s->now_ns, err) < 0 ||
	    ((*open)->is_open && close_frame(s, process, *open, at_vblank, err) < 0))
		return -1;
	map_deinit_free(&(*open)->blames);
	**open = (struct open_frame){
		.is_open = true,
		.first_vblank = s->vblanks[series],
		.frame = { .series = series, .start_ns = s->now_ns },
	};
	return 0;
}

/* A vblank is a boundary for each process that has something new to show. */
static int take_vblank(struct sweep *s, const struct moment *edge, struct error *err)
{
	unsigned series = edge->detail % MAX_SERIES, bit = 1U << series;

	s->displays |= 1U << series;
	s->vblanks[series]++;
	if (edge->kind == EDGE_VBLANK_AFTER_PAUSE)
		s->paused_ns[series] = s->now_ns;
	for (size_t i = 0; i < s->unshown[series].count; i++) {
		struct frame_process *process = s->unshown[series].items[i];

		process->unshown &= ~bit;
		if (cross_boundary(s, process, series, true, err) < 0)
			return -1;
	}
	s->unshown[series].count = 0;
	return 0;
}

static int await_vblanks(struct sweep *s, struct frame_process *process, struct error *err)
{
	for (unsigned left = s->displays & ~process->unshown; left; left &= left - 1) {
		struct frame_process **slot = ARRAY_PUSH(&s->unshown[__builtin_ctz(left)], err);

		if (!slot)
			return -1;
		*slot = process;
	}
	process->unshown = s->displays;
	return 0;
}

static int add_missed(struct frame_process *process, struct span span, struct error *err)
{
	while (process->missed.count &&
	       process->missed.items[process->missed.count - 1].to_ns >= span.from_ns) {
		process->missed.count--;
		span.from_ns =
			MIN(span.from_ns, process->missed.items[process->missed.count].from_ns);
	}

	struct span *slot = ARRAY_PUSH(&process->missed, err);
	if (slot)
		*slot = span;
	return slot ? 0 : -1;
}

bool sweep_missed_edge(const struct frame *frame)
{
	const struct span *spans = frame->owner->missed.items;
	size_t count = frame->owner->missed.count, low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (spans[middle].to_ns < frame->start_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low < count && spans[low].from_ns < frame->start_ns + frame->duration_ns;
}

static int take_change(struct sweep *s, const struct moment *edge, struct error *err)
{
	struct frame_process *process = edge->subject;
	enum part part = edge->detail;
	bool submits = edge->kind == EDGE_ENTER && part == PART_QUEUE;
	bool doubts = edge->kind == EDGE_DOUBT;

	if (spend(process, s->now_ns, err) < 0 ||
	    (edge->ts_ns < s->now_ns &&
	     add_missed(process, (struct span){ edge->ts_ns, s->now_ns }, err) < 0))
		return -1;
	for (unsigned i = 0; (submits || doubts) && i < process->series_end; i++) {
		if (process->open[i] && submits)
			submit(s, process->open[i]);
		if (process->open[i] && doubts)
			process->open[i]->frame.unsure = true;
	}
	switch (edge->kind) {
	case EDGE_THREAD:
		process->thread_part = part;
		if (part == PART_CPU_WAITING)
			process->culprits[part] = edge->name;
		return 0;
	case EDGE_ENTER:
		process->jobs[part]++;
		if (part != PART_GPU)
			process->culprits[part] = edge->name;
		return 0;
	case EDGE_LEAVE:
		process->jobs[part]--;
		return part == PART_QUEUE ? await_vblanks(s, process, err) : 0;
	case EDGE_SHARE_BEGIN:
		process->sharing[edge->detail]++;
		if (edge->detail == SHARING_CONTESTED)
			process->culprits[PART_GPU] = edge->name;
		return 0;
	case EDGE_SHARE_END:
		process->sharing[edge->detail]--;
		return 0;
	default:
		return 0;
	}
}

static int take_edge(void *sweep, const struct moment *edge, int64_t now_ns, struct error *err)
{
	struct sweep *s = sweep;

	s->now_ns = now_ns;
	switch (edge->kind) {
	case EDGE_MARKER:
		s->late_boundaries += edge->ts_ns < now_ns;
		return cross_boundary(s, edge->subject, 0, false, err);
	case EDGE_VBLANK:
	case EDGE_VBLANK_AFTER_PAUSE:
		s->late_boundaries += edge->ts_ns < now_ns;
		return take_vblank(s, edge, err);
	case EDGE_INTERRUPT:
		s->last_interrupt_ns[edge->detail % MAX_SERIES] = edge->ts_ns;
		return 0;
	case EDGE_CLOCK:
		return take_clock(s, edge->value, err);
	default:
		return take_change(s, edge, err);
	}
}

int sweep_init(struct sweep *s, struct run *run, frame_handler *put, void *context,
	       struct error *err)
{
	int listener = reorder_listen(&run->reorder, take_edge, s, err);

	*s = (struct sweep){ run, put, context, .listener = (uint16_t)listener };
	return listener < 0 ? -1 : 0;
}
