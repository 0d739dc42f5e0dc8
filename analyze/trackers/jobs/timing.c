/*
 * Works out when a job began to execute, which no event reports. A ring runs its jobs in order, so
 * the estimate is the later of the job's run and the end of the job before it. For example, in ms:
 *
 *   job       submit  run  done      start  executes  waits
 *   encoder        0    1     9          1         8      0
 *   game           2    3    11          9         2      6 in the hardware queue
 *
 * The game's job is behind the encoder's. It could have run from 2 ms on, and the encoder executed
 * from then until 9 ms, so it was blocked by the encoder for 7 ms.
 *
 * The estimate is wrong if the end of an earlier job went unnoticed while this one was on the ring:
 * without the encoder's events, the game would seem to execute for 8 ms. So a job is suspect if a
 * gap touches its own life. After a gap, and until a job that was run after it has finished, a job
 * is also suspect if the end of an unknown job was seen while it was on the ring. Finally the
 * estimate is wrong where the ring does not keep order, which shows as a job that finishes before
 * one that was run earlier.
 */
#include "analyze/trackers/jobs/timing.h"

/* Jobs that end this close together, on one CPU, were retired by one interrupt. */
#define BATCH_NS (20 * NS_PER_US)
/* How long after a gap a job without a submit event may have lost it there. */
#define LONGEST_QUEUE_NS NS_PER_S
#define MAX_ID_LEAP 4096 /* ids follow submission, so run order strays by a queue's length */
#define HISTORY_SIZE 4096
#define MAX_EARLIER_JOBS 256

struct owner {
	int64_t pid;
	const char *name;
};

struct blocking {
	struct blocking *next; /* in order of first appearance, so that rows have a fixed order */
	const struct ring *ring;
	const struct owner *waiter;
	const struct owner *holder;
	int64_t jobs;
	int64_t hw_queue_ns;
	int64_t sw_queue_ns;
	int64_t counted_job_id; /* the last that was counted in `jobs` */
	int64_t job_id; /* the job being looked at, and how long it has waited for this holder */
	int64_t job_ns;
};

void timing_deinit(struct timing *t)
{
	map_deinit_free(&t->owners);
	map_deinit_free(&t->blockings);
}

static void doubt_for_gaps(const struct losses *losses, struct job *job)
{
	int64_t from_ns = job_begin_ns(job), to_ns = job_time(job->done_ns);

	if (from_ns < losses->window_from_ns)
		job_doubt(job, DOUBT_BEFORE_WINDOW);
	if (job_time(job->submit_ns) == UNKNOWN)
		from_ns = MAX(from_ns - LONGEST_QUEUE_NS, 0);
	if (losses_touch(losses, from_ns, to_ns == UNKNOWN ? RECORD_MAX_NS : to_ns))
		job_doubt(job, DOUBT_LOST_EVENTS);
}

static void doubt_for_unknown_jobs(const struct losses *losses, struct job *job)
{
	const struct ring *ring = job->ring;
	int64_t gap_end_ns = losses_last_end(losses, job_time(job->run_ns));

	if (job->behind_job_id != UNKNOWN)
		job_doubt(job, ring->last_doubt);
	if (!job->unknown_job_ended)
		return;
	if (ring->last_run_ns <= gap_end_ns)
		job_doubt(job, DOUBT_LOST_EVENTS);
	else if (ring->last_run_ns <= losses->window_from_ns)
		job_doubt(job, DOUBT_BEFORE_WINDOW);
}

/*
 * Whether a job that was run earlier on the same ring is still unfinished, with no gap to explain
 * that. With @mark, each such job is doubted, and none is looked at again.
 */
static bool overtakes(const struct timing *t, const struct job *job, bool mark)
{
	struct link *head = &job->ring->timeline->running, *next = head->next;
	bool found = false;

	for (int i = 0;
	     job->running.next && next != head && next != &job->running && i < MAX_EARLIER_JOBS;
	     i++) {
		struct job *earlier = job_of(next, running);

		next = next->next;
		if (rings_find(t->rings, earlier) != job->ring)
			continue;

		bool unexplained = !losses_possible(&t->run->losses, job_time(earlier->run_ns),
						    job_time(job->done_ns));
		found |= unexplained;
		if (mark && unexplained)
			job_doubt(earlier, DOUBT_OUT_OF_ORDER);
		if (mark)
			list_remove(&earlier->running);
	}
	return found;
}

static int64_t overlap(struct span a, int64_t from_ns, int64_t to_ns)
{
	return MAX(MIN(a.to_ns, to_ns) - MAX(a.from_ns, from_ns), 0);
}

static struct blocking *obtain_blocking(struct timing *t, const struct ring *ring,
					const struct owner *waiter, const struct owner *holder,
					struct error *err)
{
	uint64_t key = hash_u64(hash_u64((uintptr_t)waiter) ^ (uintptr_t)holder) + ring->index;
	struct blocking *b = map_obtain(&t->blockings, key, sizeof(*b), err);

	if (b && !b->ring) {
		*b = (struct blocking){ .ring = ring, .waiter = waiter, .holder = holder };
		*(t->last_blocking ? &t->last_blocking->next : &t->first_blocking) = b;
		t->last_blocking = b;
	}
	return b;
}

/* Shares out the job's wait among those who executed meanwhile, from when it could have run. */
static int blame(struct timing *t, struct job *job, const struct owner *waiter, struct error *err)
{
	const struct ring *ring = job->ring;
	int64_t begin_ns = job_begin_ns(job) + MAX(job->dependency_ns, 0);
	int64_t run_ns = job_time(job->run_ns), longest_ns = 0;
	size_t count = ring->history.count, at = ring->history_next;
	struct blocking *b = NULL;

	job->blocked_ns = 0;
	for (size_t i = 0; i < count; i++) {
		at = (at ? at : count) - 1;

		const struct execution *past = &ring->history.items[at];
		if (past->span.to_ns <= begin_ns)
			break;
		if ((!b || b->holder != past->owner) &&
		    !(b = obtain_blocking(t, ring, waiter, past->owner, err)))
			return -1;

		int64_t sw_ns = overlap(past->span, begin_ns, run_ns);
		int64_t hw_ns = overlap(past->span, run_ns, job->start_ns);
		b->sw_queue_ns = add_known(b->sw_queue_ns, sw_ns);
		b->hw_queue_ns = add_known(b->hw_queue_ns, hw_ns);
		if (hw_ns && b->counted_job_id != job->id) {
			b->counted_job_id = job->id;
			b->jobs++;
		}
		if (past->owner == waiter)
			continue;
		b->job_ns = add_known(b->job_id == job->id ? b->job_ns : 0, sw_ns + hw_ns);
		b->job_id = job->id;
		job->blocked_ns = add_known(job->blocked_ns, sw_ns + hw_ns);
		if (b->job_ns > longest_ns) {
			longest_ns = b->job_ns;
			job->blocked_by = past->owner->name;
		}
	}
	return 0;
}

static int remember(struct timing *t, struct job *job, struct error *err)
{
	struct ring *ring = job->ring;
	uint64_t key = hash_u64((uintptr_t)job->owner.process) + (uint64_t)job->owner.pid;
	struct owner *owner = map_obtain(&t->owners, key, sizeof(*owner), err);

	if (!owner)
		return -1;
	*owner = (struct owner){ job->owner.pid, job->owner.process };
	if (blame(t, job, owner, err) < 0)
		return -1;
	if (ring->history.count < HISTORY_SIZE && !ARRAY_PUSH(&ring->history, err))
		return -1;
	ring->history.items[ring->history_next] =
		(struct execution){ { job->start_ns, job_time(job->done_ns) }, owner };
	ring->history_next = (ring->history_next + 1) % HISTORY_SIZE;
	return 0;
}

/*
 * The scheduler numbers a ring's jobs in one sequence, so a repeat or a leap shows a second ring.
 */
static void check_job_id(const struct losses *losses, const struct job *job)
{
	struct ring *ring = job->ring;
	size_t size = ARRAY_SIZE(ring->recent_ids), count = (size_t)ring->jobs++;
	uint64_t id = job->ring_job_id.value;

	if (!job->ring_job_id.known || job->run_ns[BY_SCHEDULER] == UNKNOWN ||
	    ring->clues.hw_context.known)
		return;
	for (size_t i = 0; i < MIN(count, size) && !losses->spans.count; i++)
		ring->is_several |=
			id == ring->recent_ids[i] ||
			MAX(id, ring->recent_ids[i]) - MIN(id, ring->recent_ids[i]) > MAX_ID_LEAP;
	ring->recent_ids[count % size] = id;
}

/* Where a ring is really several queues, a job need not have waited for another context's. */
static void doubt_for_parallel_queues(struct job *job)
{
	const struct ring *ring = job->ring;

	if (job->fence.known && job->fence.context == ring->last_context)
		return;
	if (ring->is_several)
		job_doubt(job, DOUBT_AMBIGUOUS_RING);
	if (ring->overtakes >= 3 && ring->overtakes * 100 >= ring->jobs)
		job_doubt(job, DOUBT_OUT_OF_ORDER);
}

static void become_last(const struct job *job)
{
	struct ring *ring = job->ring;

	ring->last_job_id = job->id;
	ring->last_done_ns = MAX(ring->last_done_ns, job_time(job->done_ns));
	ring->last_done_cpu = job->done_cpu;
	ring->last_doubt = job_time(job->run_ns) == UNKNOWN ? job->doubt : DOUBT_NONE;
	ring->last_context = job->fence.context;
	ring->last_run_ns = MAX(ring->last_run_ns, job_time(job->run_ns));
}

static int time_complete(struct timing *t, struct job *job, struct error *err)
{
	const struct ring *ring = job->ring;
	int64_t run_ns = job_time(job->run_ns), done_ns = job_time(job->done_ns);

	if (job->done_by_runner && job->doubt == DOUBT_NONE &&
	    (job->cancel_is_sure || overtakes(t, job, false))) {
		job_doubt(job,
			  DOUBT_CANCELLED); /* it never executed, so it neither waits nor holds */
		return 0;
	}
	check_job_id(&t->run->losses, job);
	if (overtakes(t, job, true)) {
		job->ring->overtakes++;
		job_doubt(job, DOUBT_OUT_OF_ORDER);
	}
	if (done_ns < run_ns || job->measured_ns - BATCH_NS > done_ns - run_ns ||
	    run_ns < job_time(job->submit_ns) || done_ns < ring->last_done_ns) {
		job_doubt(job, DOUBT_CLOCK);
		become_last(job);
		return 0;
	}
	job->start_ns = MAX(run_ns, job->measured_ns != UNKNOWN ? done_ns - job->measured_ns
								: ring->last_done_ns);
	if (ring->last_done_ns > run_ns) {
		job->behind_job_id = ring->last_job_id;
		doubt_for_parallel_queues(job);
		job->batched = job->measured_ns == UNKNOWN && done_ns - job->start_ns < BATCH_NS &&
			       job->done_cpu == ring->last_done_cpu;
	}
	doubt_for_unknown_jobs(&t->run->losses, job);
	become_last(job);
	return job->doubt == DOUBT_NONE ? remember(t, job, err) : 0;
}

int timing_take(struct timing *t, struct job *job, struct error *err)
{
	if (rings_place(t->rings, job, err) < 0)
		return -1;
	doubt_for_gaps(&t->run->losses, job);
	/* Without a name, jobs of different rings cannot be told apart. */
	if (job_is_complete(job) && (!job->ring || !job->clues.timeline)) {
		job_doubt(job, DOUBT_AMBIGUOUS_RING);
		return 0;
	}
	if (job_is_complete(job))
		return time_complete(t, job, err);
	/*
	 * A job that ends without a run was killed in its queue, unless the run may have been lost.
	 */
	if (job->finished && job->ring &&
	    (job->doubt == DOUBT_LOST_EVENTS || job->doubt == DOUBT_BEFORE_WINDOW))
		become_last(job);
	return 0;
}

int timing_finish(struct timing *t, struct error *err)
{
	for (const struct blocking *b = t->first_blocking; b; b = b->next)
		if (ROW_PUT(t->run->sink, err, gpu_blocking, .device = value_text(b->ring->device),
			    .timeline = value_text(b->ring->clues.timeline),
			    .waiter_pid = value_known(b->waiter->pid),
			    .waiter = value_text(b->waiter->name),
			    .holder_pid = value_known(b->holder->pid),
			    .holder = value_text(b->holder->name), .jobs = value_integer(b->jobs),
			    .hw_queue_ns = value_integer(b->hw_queue_ns),
			    .sw_queue_ns = value_integer(b->sw_queue_ns)) < 0)
			return -1;
	return 0;
}
