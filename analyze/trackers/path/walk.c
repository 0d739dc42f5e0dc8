#include "analyze/trackers/path/walk.h"

/* An interrupt wakes a thread within this time of its own event, before or after. */
#define WAKE_NS (50 * NS_PER_US)
/* Where only the switch to a thread is seen, or a GPU's own timestamp, it takes longer. */
#define LOOSE_WAKE_NS (300 * NS_PER_US)
/* A wait that names its fence may end this long after the job. */
#define FENCE_WAKE_NS (5 * NS_PER_MS)
#define MAX_DEPTH 32
/* A wait has a lead-in if it is longer than the frame divided by this. */
#define LEAD_IN_DIVISOR 8

struct walk {
	struct archive *archive;
	struct walk_request frame;
	struct tape *jobs;
	struct path *path;
	int64_t now_ns;	 /* the steps cover the time from here on */
	size_t waiter;	 /* as in struct step */
	unsigned depth;	 /* of waits within waits */
	bool is_lead_in; /* the steps go there, and no further wait is followed */
	int64_t seen_ns, unseen_ns;
	struct error *err;
	bool failed;
};

static void walk_thread(struct walk *w, int64_t tid, int64_t floor_ns);

const char *hold_kind(enum hold hold)
{
	static const char *const kinds[HOLD_COUNT] = {
		[HOLD_WORK] = "running",
		[HOLD_FOREIGN_WORK] = "running",
		[HOLD_CPU_WAIT] = "runnable",
		[HOLD_IO] = "io",
		[HOLD_GPU] = "gpu",
		[HOLD_GPU_WAIT] = "gpu_contention",
		[HOLD_DEPENDENCY] = "dependency",
		[HOLD_SLEEP] = "sleeping",
		[HOLD_FOREIGN_SLEEP] = "sleeping",
		[HOLD_QUEUE] = "queue",
		[HOLD_WAIT] = "sleeping",
		[HOLD_UNSEEN_WORK] = "unknown",
		[HOLD_UNSEEN] = "unknown",
		[HOLD_DISPLAY] = "display",
	};

	return kinds[hold];
}

void path_deinit(struct path *path)
{
	free(path->steps.items);
	free(path->lead_in.items);
	free(path->waiters.items);
}

static bool steps_are_alike(const struct step *a, const struct step *b)
{
	return a->hold == b->hold && a->who.tid == b->who.tid && a->job_id == b->job_id &&
	       a->blamed_tid == b->blamed_tid && a->culprit == b->culprit &&
	       a->waiter == b->waiter && a->since_ns == b->since_ns && a->is_move == b->is_move;
}

/* Adds @step for the time from @from_ns to where the walk stands, and moves the walk there. */
static void emit(struct walk *w, struct step step, int64_t from_ns)
{
	__typeof__(w->path->steps) *steps = w->is_lead_in ? &w->path->lead_in : &w->path->steps;
	struct step *last = steps->count ? &steps->items[steps->count - 1] : NULL;

	if (from_ns >= w->now_ns)
		return;
	step.start_ns = from_ns;
	step.duration_ns = w->now_ns - from_ns;
	step.waiter = w->waiter;
	if (last && last->start_ns == w->now_ns && steps_are_alike(last, &step)) {
		last->start_ns = from_ns;
		last->duration_ns += step.duration_ns;
	} else if (last && steps->count >= MAX_STEPS && !w->is_lead_in) {
		*last = (struct step){ .start_ns = w->frame.span.from_ns,
				       .duration_ns = last->start_ns + last->duration_ns -
						      w->frame.span.from_ns,
				       .hold = HOLD_UNSEEN,
				       .who = { .pid = UNKNOWN, .tid = UNKNOWN },
				       .job_id = UNKNOWN,
				       .blamed_tid = UNKNOWN };
		w->path->is_cut = true;
		from_ns = w->frame.span.from_ns;
	} else if (steps->count < MAX_STEPS) {
		if ((last = ARRAY_PUSH(steps, w->err)))
			*last = step;
		w->failed |= !last;
	}
	w->now_ns = from_ns;
}

/* Without process ids, threads of one name are taken for one process. */
static bool is_of_frame(const struct walk *w, int64_t pid, int64_t tid, const char *process)
{
	if (pid != UNKNOWN && w->frame.pid != UNKNOWN)
		return pid == w->frame.pid;
	return (tid > 0 && tid == w->frame.tid) || (process && process == w->frame.process);
}

static void blame_thread(const struct walk *w, struct step *step, struct identity who)
{
	step->blamed_tid = who.tid;
	step->culprit = is_of_frame(w, who.pid, who.tid, who.process) ? NULL : who.process;
	step->culprit_thread = who.tid == w->frame.tid ? NULL : who.thread;
}

static struct step thread_step(const struct walk *w, int64_t tid, enum hold hold, int64_t since_ns)
{
	struct step step = { .since_ns = since_ns,
			     .hold = hold,
			     .who = run_identify(w->archive->run, tid),
			     .job_id = UNKNOWN };

	if (tid <= 0)
		step.who = (struct identity){ w->frame.pid, UNKNOWN, w->frame.process, NULL };
	blame_thread(w, &step, step.who);
	if (!is_of_frame(w, step.who.pid, tid, step.who.process) &&
	    (hold == HOLD_WORK || hold == HOLD_SLEEP))
		step.hold = hold == HOLD_WORK ? HOLD_FOREIGN_WORK : HOLD_FOREIGN_SLEEP;
	return step;
}

/* Jobs */

static bool is_own_job(const struct walk *w, const struct archived_job *job)
{
	return !job->is_of_driver && is_of_frame(w, job->pid, job->tid, job->process);
}

/* Which job is looked for. Each field that is set must match. */
struct job_query {
	struct span done; /* it ends after the first of these, and up to the second */
	bool is_own;
	int64_t pid; /* 0 for any */
	const char *process, *engine;
	struct fence fence;
};

static bool job_matches(const struct walk *w, const struct archived_job *job,
			const struct job_query *q)
{
	return job->done_ns > q->done.from_ns && (!q->is_own || is_own_job(w, job)) &&
	       (!q->pid || job->pid == q->pid) && (!q->process || job->process == q->process) &&
	       (!q->engine || job->engine == q->engine) &&
	       (!q->fence.known || job->fence_key == fence_key(q->fence));
}

/* The last that matches. One that took no time cannot have held anything up. */
static bool find_job(const struct walk *w, struct job_query q, struct archived_job *ret)
{
	for (int64_t i = tape_find(w->jobs, add_known(q.done.to_ns, 1)); i-- > 0;) {
		const struct archived_job *job = tape_at(w->jobs, i);

		if (job->ts_ns <= q.done.from_ns)
			break;
		if (job->submit_ns < job->done_ns && job_matches(w, job, &q)) {
			*ret = *job;
			return true;
		}
	}
	return false;
}

/* What the job of another process does is a dependency of the frame, unless a third holds it up. */
static struct step job_step(const struct walk *w, const struct archived_job *job, enum hold hold)
{
	struct step step = { .hold = hold,
			     .who = { job->pid, job->tid, job->process,
				      run_identify(w->archive->run, job->tid).thread },
			     .job_id = job->id,
			     .blamed_tid = UNKNOWN };

	if (!is_own_job(w, job) && (hold == HOLD_GPU || hold == HOLD_QUEUE)) {
		step.hold = HOLD_DEPENDENCY;
		step.culprit = job->process;
		step.is_move = job->is_move;
	} else if (hold == HOLD_GPU && job->id == UNKNOWN && job->rival) {
		step.hold = HOLD_QUEUE;
		step.culprit = job->rival;
	}
	return step;
}

/* Walks @job's wait for its engine. If it waited behind its own process, @job becomes that one. */
static bool walk_ring(struct walk *w, struct archived_job *job, int64_t floor_ns)
{
	int64_t from_ns = MAX(job->ready_ns, floor_ns), until_ns = job->start_ns;
	struct archived_job ahead;

	while (w->now_ns > from_ns && job->has_start && job->engine &&
	       find_job(w,
			(struct job_query){ { from_ns, until_ns },
					    .engine = job->engine,
					    .pid = job->id == UNKNOWN ? job->pid : 0 },
			&ahead) &&
	       ahead.start_ns < ahead.done_ns) {
		struct step step = job_step(w, job, HOLD_GPU_WAIT);

		emit(w, job_step(w, job, HOLD_QUEUE), ahead.done_ns);
		if (!ahead.is_of_driver && ahead.pid == job->pid && ahead.process == job->process) {
			*job = ahead;
			return true;
		}
		if (is_own_job(w, &ahead))
			step = job_step(w, &ahead, HOLD_GPU);
		else
			step.culprit = ahead.process;
		step.is_move = ahead.is_move;
		until_ns = ahead.start_ns;
		emit(w, step, MAX(until_ns, from_ns));
	}
	emit(w, job_step(w, job, HOLD_QUEUE), from_ns);
	return false;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds the waits within waits. */
static void walk_job(struct walk *w, struct archived_job job, int64_t floor_ns);

static void walk_dependency(struct walk *w, const struct archived_job *job, int64_t floor_ns)
{
	int64_t from_ns = MAX(job->submit_ns, floor_ns);
	struct step step = job_step(w, job, HOLD_DEPENDENCY);
	struct archived_job awaited;

	if (w->now_ns <= from_ns)
		return;
	if (w->depth < MAX_DEPTH &&
	    find_job(w, (struct job_query){ .done = { job->ready_ns - 1, job->ready_ns } },
		     &awaited) &&
	    (awaited.is_of_driver || awaited.process == job->rival)) {
		w->depth++;
		walk_job(w, awaited, from_ns);
		w->depth--;
	}
	step.culprit = job->rival == w->frame.process ? NULL : job->rival;
	emit(w, step, from_ns);
}

/* From where the walk stands within @job's life, back to @floor_ns or to a submission. */
static struct archived_job walk_gpu(struct walk *w, struct archived_job job, int64_t floor_ns)
{
	do
		emit(w, job_step(w, &job, HOLD_GPU), MAX(job.start_ns, floor_ns));
	while (walk_ring(w, &job, floor_ns));
	walk_dependency(w, &job, floor_ns);
	return job;
}

static bool is_long_wait(const struct walk *w, int64_t ns)
{
	return ns > (w->frame.span.to_ns - w->frame.span.from_ns) / LEAD_IN_DIVISOR;
}

/* Begins the lead-in of a wait that ended at @until_ns and that the walk has just left. */
static bool begin_lead_in(const struct walk *w, int64_t until_ns, struct walk *ret)
{
	*ret = *w;
	ret->is_lead_in = true;
	return !w->is_lead_in && !w->path->is_cut && is_long_wait(w, until_ns - w->now_ns);
}

/* A lead-in reaches back at most as far as the frame is long. */
static int64_t lead_in_floor(const struct walk *w)
{
	return MAX(w->now_ns - (w->frame.span.to_ns - w->frame.span.from_ns), 0);
}

/* Returns the thread that submitted the job at which the walk stopped. */
static int64_t walk_to_submission(struct walk *w, struct archived_job job, int64_t floor_ns)
{
	int64_t until_ns = w->now_ns;
	struct walk lead;

	job = walk_gpu(w, job, floor_ns);
	if (w->depth <= 1 && job.submit_ns < w->now_ns && begin_lead_in(w, until_ns, &lead)) {
		walk_gpu(&lead, job, MAX(job.submit_ns, lead_in_floor(w)));
		w->failed |= lead.failed;
	}
	return job.tid;
}

static void walk_job(struct walk *w, struct archived_job job, int64_t floor_ns)
{
	int64_t tid = walk_to_submission(w, job, floor_ns);

	if (!w->is_lead_in)
		walk_thread(w, tid, floor_ns);
}

/* Threads */

static void enter_trail(const struct walk *w, struct trail *trail)
{
	if (trail->walk != w->archive->walks)
		*trail = (struct trail){ trail->last, trail->last, 0, w->archive->walks };
}

/* Moves @trail to the thread's last change before where the walk stands, and returns that. */
static struct change rewind_thread(const struct walk *w, struct trail *trail)
{
	enter_trail(w, trail);
	while (trail->cursor) {
		struct change change = archive_change(w->archive, trail->cursor);

		if (change.ts_ns < w->now_ns)
			return change;
		trail->passed = trail->cursor;
		trail->cursor = change.previous ? trail->cursor - change.previous : 0;
	}
	return (struct change){ .state = STATE_UNKNOWN };
}

/* Gives the part of a wait that overlaps @held to the thread that had the CPU then. */
static void emit_holder(struct walk *w, struct step wait, uint32_t holder, struct span held,
			int64_t floor_ns)
{
	int64_t tid = w->archive->numbered.items[holder]->tid;

	emit(w, wait, MAX(held.to_ns, floor_ns));
	if (tid != wait.who.tid)
		blame_thread(w, &wait, run_identify(w->archive->run, tid));
	emit(w, wait, MAX(held.from_ns, floor_ns));
}

static void walk_holders(struct walk *w, struct step wait, struct archived_cpu *cpu,
			 int64_t floor_ns)
{
	struct trail copy, *trail = w->is_lead_in ? &copy : &cpu->trail;

	enter_trail(w, &cpu->trail);
	copy = cpu->trail;
	if (cpu->holder) {
		struct change began = archive_change(w->archive, cpu->holder);

		emit_holder(w, wait, began.thread, (struct span){ began.ts_ns, INT64_MAX },
			    floor_ns);
	}
	while (trail->cursor && w->now_ns > floor_ns) {
		struct change left = archive_change(w->archive, trail->cursor);
		int64_t began_ns =
			left.previous
				? archive_change(w->archive, trail->cursor - left.previous).ts_ns
				: left.ts_ns;

		emit_holder(w, wait, left.thread, (struct span){ began_ns, left.ts_ns }, floor_ns);
		if (began_ns < floor_ns)
			break;
		trail->cursor = left.link ? trail->cursor - left.link : 0;
	}
}

/* A thread waits for the CPU that it was preempted on, or after a sleep for the one it gets. */
static void walk_cpu_wait(struct walk *w, int64_t tid, struct change change,
			  const struct trail *trail, int64_t floor_ns)
{
	struct step wait = thread_step(w, tid, HOLD_CPU_WAIT, change.ts_ns);
	int64_t cpu = change.cpu;

	if (!change.leaves_cpu && trail->passed)
		cpu = archive_change(w->archive, trail->passed).cpu;
	wait.culprit = wait.culprit_thread = NULL;
	wait.blamed_tid = UNKNOWN;
	if (cpu >= 0 && cpu < (int64_t)w->archive->cpus.count)
		walk_holders(w, wait, &w->archive->cpus.items[cpu], floor_ns);
	emit(w, wait, floor_ns);
}

/* The rest of the stretch in which @thread has needed a CPU. */
static void walk_lead_in(struct walk *w, const struct archived_thread *thread)
{
	struct trail trail = thread->trail;

	for (int64_t floor_ns = lead_in_floor(w); w->now_ns > floor_ns;) {
		struct change change = rewind_thread(w, &trail);
		int64_t from_ns = MAX(change.ts_ns, floor_ns);

		if (change.state == STATE_RUNNING)
			emit(w, thread_step(w, thread->tid, HOLD_WORK, change.ts_ns), from_ns);
		else if (change.state == STATE_RUNNABLE)
			walk_cpu_wait(w, thread->tid, change, &trail, from_ns);
		else
			break;
	}
}

/* The lead-in of a later wait ends where another long wait takes over, or it would count twice. */
static void trim_lead_in(struct walk *w)
{
	while (w->path->lead_in.count) {
		struct step *step = &w->path->lead_in.items[w->path->lead_in.count - 1];

		if (step->start_ns >= w->now_ns)
			return;
		step->duration_ns -= w->now_ns - step->start_ns;
		step->start_ns = w->now_ns;
		if (step->duration_ns <= 0)
			w->path->lead_in.count--;
	}
}

static void begin_wait(struct walk *w, int64_t tid, int64_t floor_ns)
{
	struct waiter *waiter = ARRAY_PUSH(&w->path->waiters, w->err);

	if (is_long_wait(w, w->now_ns - floor_ns))
		trim_lead_in(w);
	w->failed |= !waiter;
	w->depth++;
	if (waiter) {
		*waiter = (struct waiter){ tid, w->waiter };
		w->waiter = w->path->waiters.count;
	}
}

static void end_wait(struct walk *w)
{
	w->depth--;
	w->waiter = w->failed ? 0 : w->path->waiters.items[w->waiter - 1].outer;
}

static void wait_for_thread(struct walk *w, int64_t tid, const struct archived_thread *waker,
			    int64_t floor_ns)
{
	int64_t until_ns = w->now_ns;
	struct walk lead;

	begin_wait(w, tid, floor_ns);
	walk_thread(w, waker->tid, floor_ns);
	if (begin_lead_in(w, until_ns, &lead)) {
		walk_lead_in(&lead, waker);
		w->failed |= lead.failed;
	}
	end_wait(w);
}

/* @rest is for the time from the job's end until the thread is woken. */
static void wait_for_job(struct walk *w, struct step rest, struct archived_job job,
			 int64_t floor_ns)
{
	emit(w, rest, job.done_ns);
	begin_wait(w, rest.who.tid, floor_ns);
	walk_job(w, job, floor_ns);
	end_wait(w);
}

/* The job that thread @tid was woken for, by the fence that its wait names. */
static bool find_awaited_job(const struct walk *w, int64_t tid, int64_t floor_ns,
			     struct archived_job *ret)
{
	struct tape *waits = &w->archive->tapes[TAPE_WAITS];
	struct job_query q = { .done = { MAX(w->now_ns - FENCE_WAKE_NS, floor_ns),
					 add_known(w->now_ns, WAKE_NS) } };

	for (int64_t i = tape_find(waits, w->now_ns); i < waits->count; i++) {
		struct archived_wait wait = TAPE_GET(waits, struct archived_wait, i);

		if (wait.ts_ns > w->now_ns)
			break;
		q.fence = wait.fence;
		if (wait.tid == tid)
			return find_job(w, q, ret);
	}
	return false;
}

/* The last job of the process of @who that ended after @from_ns. */
static bool find_job_of(const struct walk *w, struct identity who, int64_t from_ns,
			struct archived_job *ret)
{
	struct job_query q = { .done = { from_ns, w->now_ns } };

	if (is_of_frame(w, who.pid, who.tid, who.process))
		q.is_own = true;
	else if (who.pid > 0)
		q.pid = who.pid;
	else if (!(q.process = who.process))
		return false;
	return find_job(w, q, ret);
}

static bool follows_vblank(const struct walk *w, int64_t within_ns)
{
	struct tape *vblanks = &w->archive->tapes[TAPE_VBLANKS];
	int64_t i = tape_find(vblanks, w->now_ns - within_ns);

	return i < vblanks->count && TAPE_GET(vblanks, int64_t, i) - w->now_ns < WAKE_NS;
}

/*
 * Waits for a syncobj or a sync file have no event, so a thread that is woken just as a job of its
 * process ends is taken to have waited for it. The kernel's own threads often end such waits, and
 * those for the display or a disk, so they come before a waker in another process.
 */
static void walk_sleep(struct walk *w, int64_t tid, struct change sleep, struct change wake,
		       int64_t floor_ns)
{
	struct step step = thread_step(w, tid, HOLD_WAIT, sleep.ts_ns);
	const struct archived_thread *waker =
		wake.waker == WAKER_THREAD ? w->archive->numbered.items[wake.link] : NULL;
	bool is_loose = wake.state != STATE_RUNNABLE, is_io = sleep.state == STATE_IO;
	int64_t within_ns = is_loose || w->frame.by_submissions ? LOOSE_WAKE_NS : WAKE_NS;
	struct archived_job job;

	if (w->depth >= MAX_DEPTH || (waker && waker->tid == tid)) {
		emit(w, step, floor_ns);
		return;
	}

	bool is_sibling = waker && step.who.pid != UNKNOWN &&
			  run_identify(w->archive->run, waker->tid).pid == step.who.pid;
	if (find_awaited_job(w, tid, floor_ns, &job) ||
	    (!is_sibling && find_job_of(w, step.who, MAX(w->now_ns - within_ns, floor_ns), &job))) {
		step.hold = HOLD_QUEUE;
		step.job_id = job.id;
		wait_for_job(w, step, job, floor_ns);
	} else if (waker && (is_sibling || !is_io)) {
		wait_for_thread(w, tid, waker, floor_ns);
	} else if (follows_vblank(w, is_loose ? LOOSE_WAKE_NS : WAKE_NS)) {
		/* An image is shown only once it has been drawn. */
		step.hold = HOLD_DISPLAY;
		if (find_job_of(w, step.who, floor_ns, &job))
			wait_for_job(w, step, job, floor_ns);
	} else if (is_io) {
		step.hold = HOLD_IO;
	} else if (wake.waker == WAKER_INTERRUPT) {
		step = thread_step(w, tid, HOLD_SLEEP, sleep.ts_ns);
	} else if (find_job_of(w, step.who, floor_ns, &job)) {
		wait_for_job(w, step, job, floor_ns);
	}
	emit(w, step, floor_ns);
}

static void emit_unseen(struct walk *w, int64_t tid, int64_t from_ns)
{
	struct step step = thread_step(w, tid, HOLD_UNSEEN, UNKNOWN);

	w->unseen_ns += MAX(w->now_ns - from_ns, 0);
	if (!w->depth) {
		emit(w, step, MAX(w->frame.span.to_ns - w->frame.idle_ns, from_ns));
		step.hold = HOLD_UNSEEN_WORK;
	}
	emit(w, step, from_ns);
}

/*
 * Without its states, the frame's thread is taken to have waited for the jobs of this frame. A job
 * of an earlier frame ran beside the thread, unless it kept the GPU busy for most of this one.
 */
static void walk_unseen(struct walk *w, int64_t tid, int64_t floor_ns)
{
	int64_t start_ns = w->frame.span.from_ns;
	struct archived_job job;

	while (!w->depth && w->now_ns > floor_ns &&
	       find_job(w, (struct job_query){ { floor_ns, w->now_ns }, .is_own = true }, &job) &&
	       (job.submit_ns >= start_ns ||
		w->now_ns - job.done_ns < (job.done_ns - start_ns) / 3)) {
		emit_unseen(w, tid, job.done_ns);
		walk_to_submission(w, job, floor_ns);
	}
	emit_unseen(w, tid, floor_ns);
}

static void walk_thread(struct walk *w, int64_t tid, int64_t floor_ns)
{
	struct archived_thread *thread = map_get(&w->archive->threads, (uint64_t)tid);

	while (w->now_ns > floor_ns) {
		struct change change = thread ? rewind_thread(w, &thread->trail)
					      : (struct change){ .state = STATE_UNKNOWN };
		int64_t from_ns = MAX(change.ts_ns, floor_ns);
		struct change next = { 0 };

		if (!thread || change.state == STATE_UNKNOWN) {
			walk_unseen(w, tid, from_ns);
			continue;
		}
		w->seen_ns += w->now_ns - from_ns;
		if (thread->trail.passed)
			next = archive_change(w->archive, thread->trail.passed);
		if (change.state == STATE_RUNNING)
			emit(w, thread_step(w, tid, HOLD_WORK, change.ts_ns), from_ns);
		else if (change.state == STATE_RUNNABLE || next.was_runnable)
			walk_cpu_wait(w, tid, change, &thread->trail, from_ns);
		else
			walk_sleep(w, tid, change,
				   next.ts_ns == w->now_ns ? next : (struct change){ 0 }, from_ns);
	}
}

/* NOLINTEND(misc-no-recursion) */

/* The display shows the last job that ended before the frame did. */
static void walk_display(struct walk *w)
{
	struct span span = w->frame.span;
	struct archived_job job;

	if (!find_job(w, (struct job_query){ span, .is_own = true }, &job)) {
		emit(w, thread_step(w, UNKNOWN, HOLD_UNSEEN, UNKNOWN), span.from_ns);
		return;
	}
	w->frame.tid = job.tid;
	emit(w, thread_step(w, job.tid, HOLD_DISPLAY, UNKNOWN), job.done_ns);
	walk_job(w, job, span.from_ns);
}

int path_walk(struct archive *a, const struct walk_request *frame, struct path *ret,
	      struct error *err)
{
	struct walk w = { .archive = a,
			  .frame = *frame,
			  .jobs = &a->tapes[frame->by_submissions ? TAPE_SUBMISSIONS : TAPE_JOBS],
			  .path = ret,
			  .now_ns = frame->span.to_ns,
			  .err = err };

	ret->steps.count = ret->lead_in.count = ret->waiters.count = 0;
	ret->is_cut = false;
	a->walks++;
	archive_seek(a, frame->span.to_ns);
	if (frame->ends_at_display)
		walk_display(&w);
	else
		walk_thread(&w, frame->tid, frame->span.from_ns);
	ret->has_states = w.seen_ns > w.unseen_ns;
	return w.failed ? -1 : archive_check(a, err);
}
