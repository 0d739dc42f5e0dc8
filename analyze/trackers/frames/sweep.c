/* Follows each process from edge to edge, and closes a frame at each of its boundaries. */
#include "analyze/trackers/frames/sweep.h"

/* Between vblanks, a process that had nothing under way for this long had nothing to draw. */
#define PAUSE_NS (250 * NS_PER_MS)
/* A thread that wakes this close to a vblank was woken by it. The event can follow the wake-up. */
#define VBLANK_WAKE_NS 50000

void sweep_deinit(struct sweep *s)
{
	struct frame_process *process;

	map_for_each(&s->processes, process)
		for (size_t i = 0; i < MAX_SERIES; i++)
			free(process->open[i]);
	map_deinit_free(&s->processes);
	for (size_t i = 0; i < MAX_SERIES; i++)
		free(s->unshown[i].items);
}

struct frame_process *sweep_obtain_process(struct sweep *s, struct identity who, struct error *err)
{
	/* Without process ids, each thread stands for a process. */
	uint64_t key = who.pid != UNKNOWN ? (uint64_t)who.pid : ~(uint64_t)who.tid;
	struct frame_process *process = map_obtain(&s->processes, key, sizeof(*process), err);

	if (!process)
		return NULL;
	if (!process->thread_part)
		*process = (struct frame_process){ .pid = who.pid,
						   .tid = UNKNOWN,
						   .thread_part = PART_CPU_UNKNOWN };
	process->name = who.process ? who.process : process->name;
	return process;
}

/*
 * The table holds four process names. When it is full, the name with the least time is replaced, so
 * a process that has most of the time stays in it.
 */
static void add_blame(struct blame blames[4], const char *name, int64_t ns)
{
	struct blame *place = blames;

	for (struct blame *b = blames; b < blames + 4 && place->name != name; b++)
		if (b->name == name || b->ns < place->ns)
			place = b;
	*place = (struct blame){ name, (place->name == name ? place->ns : 0) + ns };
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

static void spend(struct frame_process *process, int64_t until_ns)
{
	int64_t ns = until_ns - process->now_ns;
	enum part part = 0;

	process->now_ns = until_ns;
	if (!ns)
		return;
	while (part < JOB_PARTS && !process->jobs[part])
		part++;
	if (part == JOB_PARTS)
		part = process->thread_part;
	for (unsigned i = 0; i < process->series_end; i++) {
		struct open_frame *open = process->open[i];

		if (!open || !open->is_open)
			continue;
		(part < JOB_PARTS ? open->frame.parts_ns : open->unsubmitted_ns)[part] += ns;
		follow_sleeps(open, part, ns, until_ns);
		if (part < BLAMED_PARTS && part != PART_GPU && part != PART_QUEUE)
			add_blame(open->blames[part], process->culprits[part], ns);
	}
}

static void submit(const struct sweep *s, struct open_frame *open)
{
	unsigned series = open->frame.series;

	/* A thread that missed a vblank and slept until the next was waiting for the display. */
	if (s->vblanks[series] &&
	    llabs(open->woke_ns - s->last_vblank_ns[series]) < VBLANK_WAKE_NS) {
		open->unsubmitted_ns[PART_CPU_ASLEEP] -= open->longest_sleep_ns;
		open->frame.parts_ns[PART_IDLE] += open->longest_sleep_ns;
	}
	for (enum part part = JOB_PARTS; part < PART_IDLE; part++) {
		open->frame.parts_ns[part] += open->unsubmitted_ns[part];
		open->unsubmitted_ns[part] = 0;
	}
	open->awake_waiting_ns = open->sleep_ns = open->longest_sleep_ns = 0;
	open->submitted = true;
}

/* The lowest reading during the frame, or else the last before it. */
static int64_t clock_since(const struct sweep *s, int64_t from_ns)
{
	int64_t hz = UNKNOWN;

	for (size_t i = 1; i <= MIN(s->clock_count, ARRAY_SIZE(s->clocks)); i++) {
		struct clock_reading reading =
			s->clocks[(s->clock_count - i) % ARRAY_SIZE(s->clocks)];

		if (reading.ts_ns < from_ns && i > 1)
			break;
		hz = i == 1 ? reading.hz : MIN(hz, reading.hz);
	}
	return hz;
}

static int close_frame(struct sweep *s, const struct frame_process *process,
		       struct open_frame *open, bool at_vblank, struct error *err)
{
	struct frame *frame = &open->frame;
	int64_t busy_ns = 0;

	if (!open->submitted && !at_vblank)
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
	for (enum part part = 0; part < BLAMED_PARTS; part++) {
		const struct blame *blames = open->blames[part], *most = blames;

		for (size_t i = 1; i < ARRAY_SIZE(open->blames[part]); i++)
			most = blames[i].ns > most->ns ? &blames[i] : most;
		frame->culprits[part] = most->name;
	}
	frame->process = process->name;
	frame->duration_ns = s->now_ns - frame->start_ns;
	frame->vblanks = s->vblanks[frame->series] - open->first_vblank;
	frame->suspect = losses_possible(&s->run->losses, frame->start_ns, s->now_ns);
	frame->has_sched = s->has_sched;
	frame->gpu_clock_hz = clock_since(s, frame->start_ns);
	if (at_vblank && (frame->start_ns < s->paused_ns[frame->series] ||
			  frame->duration_ns - busy_ns > PAUSE_NS))
		return 0;
	return s->put(s->context, frame, err);
}

static int cross_boundary(struct sweep *s, struct frame_process *process, unsigned series,
			  bool at_vblank, struct error *err)
{
	struct open_frame **open = &process->open[series];

	if (!*open && !(*open = allocate(1, sizeof(**open), err)))
		return -1;
	process->series_end = MAX(process->series_end, series + 1);
	spend(process, s->now_ns);
	if ((*open)->is_open && close_frame(s, process, *open, at_vblank, err) < 0)
		return -1;
	**open = (struct open_frame){
		.is_open = true,
		.first_vblank = s->vblanks[series],
		.frame = { .pid = process->pid, .series = series, .start_ns = s->now_ns },
	};
	return 0;
}

/* A vblank is a boundary for each process that has something new to show. */
static int take_vblank(struct sweep *s, const struct moment *edge, struct error *err)
{
	unsigned series = (unsigned)edge->value % MAX_SERIES, bit = 1U << series;

	s->displays |= 1U << series;
	s->vblanks[series]++;
	s->last_vblank_ns[series] = s->now_ns;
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

static int take_change(struct sweep *s, const struct moment *edge, bool is_late, struct error *err)
{
	struct frame_process *process = edge->subject;
	enum part part = edge->detail;
	bool submits = edge->kind == EDGE_ENTER && part == PART_QUEUE;
	bool doubts = is_late || edge->kind == EDGE_DOUBT;

	spend(process, s->now_ns);
	for (unsigned i = 0; (submits || doubts) && i < process->series_end; i++) {
		if (process->open[i] && submits)
			submit(s, process->open[i]);
		if (process->open[i] && doubts)
			process->open[i]->frame.unsure = true;
	}
	if (edge->kind == EDGE_THREAD)
		process->thread_part = part;
	else if (edge->kind != EDGE_DOUBT)
		process->jobs[part] += edge->kind == EDGE_ENTER ? 1 : -1;
	if (edge->kind != EDGE_LEAVE && part < BLAMED_PARTS)
		process->culprits[part] = edge->name;
	return edge->kind == EDGE_LEAVE && part == PART_QUEUE ? await_vblanks(s, process, err) : 0;
}

static int take_edge(void *sweep, const struct moment *edge, int64_t now_ns, struct error *err)
{
	struct sweep *s = sweep;

	s->now_ns = now_ns;
	switch (edge->kind) {
	case EDGE_MARKER:
		return cross_boundary(s, edge->subject, 0, false, err);
	case EDGE_VBLANK:
	case EDGE_VBLANK_AFTER_PAUSE:
		return take_vblank(s, edge, err);
	case EDGE_CLOCK:
		s->clocks[s->clock_count++ % ARRAY_SIZE(s->clocks)] =
			(struct clock_reading){ edge->ts_ns, edge->value };
		return 0;
	default:
		return take_change(s, edge, edge->ts_ns < now_ns, err);
	}
}

int sweep_init(struct sweep *s, struct run *run, frame_handler *put, void *context,
	       struct error *err)
{
	int listener = reorder_listen(&run->reorder, take_edge, s, err);

	*s = (struct sweep){ run, put, context, .listener = (uint16_t)listener };
	return listener < 0 ? -1 : 0;
}
