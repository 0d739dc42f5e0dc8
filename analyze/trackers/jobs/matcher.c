/*
 * Joins job events into jobs.
 *
 * A job is its finished fence: context and seqno, and the timeline where both events name one. Only
 * a submit or a run event starts a job, so the scheduled and hardware fences, which signal too, end
 * nothing.
 *
 * Up to Linux 6.16 the scheduler names a job by its fence's address. An address is soon reused, so
 * it counts only while no gap lies between one sighting and the next. Neighbouring events supply
 * the context and seqno:
 *
 *   at submit  the same thread's driver event with the same job id, or its dma_fence_init pair
 *   at run     the same thread's driver event with the same job id, or its scheduled fence
 *   at done    the signal next to it on the same CPU
 *
 * When that shows two jobs to be one, they are merged. A finished job is held for a while, because
 * its second done event is still to come, and so that timing.c sees jobs that were beside it.
 */
#include "analyze/trackers/jobs/matcher.h"

#define HOLD_NS (100 * NS_PER_MS)
/* Events of one interrupt are microseconds apart, unless a hypervisor takes the CPU between them.
 */
#define NEIGHBOUR_NS (20 * NS_PER_MS)
/* A job that is cancelled ends within the call that would have run it. */
#define CANCEL_NS NS_PER_MS
#define GANG_SIZE 4
/* Jobs whose end was lost would pile up for ever. Once there are many, old ones are given up. */
#define CROWDED_JOBS 20000
#define ABANDON_NS (60 * NS_PER_S)

struct sighting {
	struct fence fence;
	const char *timeline;
	int64_t ts_ns;
};

struct thread_state {
	struct job *submitted; /* by the driver's event, awaiting the scheduler's */
	struct job *ran;
	struct sighting last_init;
	struct sighting made[GANG_SIZE]; /* finished fences not yet queued, newest first */
};

struct cpu_state {
	struct job *finished;
	struct sighting hw_signal;
};

struct matcher {
	struct run *run;
	struct rings *rings;
	struct map by_fence;
	struct map by_address;
	struct map threads;
	struct map cpus;
	struct link open;
	struct link finished;
	int64_t stranger_ns; /* when the scheduler last finished a job that we do not know */
	int64_t next_id;
	size_t job_count;
};

struct matcher *matcher_create(struct run *run, struct rings *rings, struct error *err)
{
	struct matcher *m = allocate(1, sizeof(*m), err);

	if (!m)
		return NULL;
	*m = (struct matcher){ .run = run, .rings = rings, .next_id = 1 };
	list_init(&m->open);
	list_init(&m->finished);
	return m;
}

void matcher_destroy(struct matcher *m)
{
	if (!m)
		return;
	for (struct job *job; (job = matcher_settled(m, INT64_MAX));)
		matcher_release(m, job);
	map_deinit(&m->by_fence);
	map_deinit(&m->by_address);
	map_deinit_free(&m->threads);
	map_deinit_free(&m->cpus);
	free(m);
}

/* Points @slot at @job. A job is in one slot at most, so that releasing it can clear that. */
static void hold(struct job **slot, struct job *job)
{
	if (*slot)
		(*slot)->holder = NULL;
	if (job->holder)
		*job->holder = NULL;
	*slot = job;
	job->holder = slot;
}

static struct job *find_fence(const struct matcher *m, struct fence fence, const char *timeline)
{
	struct job *job = map_get(&m->by_fence, fence_key(fence));

	while (job && names_conflict(job->clues.timeline, timeline))
		job = job->same_key;
	return job;
}

static int index_fence(struct matcher *m, struct job *job, struct fence fence, struct error *err)
{
	job->fence = fence;
	job->same_key = map_get(&m->by_fence, fence_key(fence));
	return map_put(&m->by_fence, fence_key(fence), job, err);
}

static void forget_fence(struct matcher *m, struct job *job)
{
	struct job *first = job->fence.known ? map_get(&m->by_fence, fence_key(job->fence)) : NULL;
	struct error unused;

	if (first == job) {
		map_remove(&m->by_fence, fence_key(job->fence));
		if (job->same_key) /* takes the slot just freed, so it cannot fail */
			map_put(&m->by_fence, fence_key(job->fence), job->same_key, &unused);
		return;
	}
	while (first && first->same_key != job)
		first = first->same_key;
	if (first)
		first->same_key = job->same_key;
}

static void forget_address(struct matcher *m, const struct job *job)
{
	if (job->address.known && map_get(&m->by_address, job->address.value) == job)
		map_remove(&m->by_address, job->address.value);
}

static struct job *find_address(struct matcher *m, const struct job_event *event)
{
	struct job *job = map_get(&m->by_address, event->address.value);

	if (!job)
		return NULL;
	if (ids_agree(job->ring_job_id, event->ring_job_id) &&
	    !names_conflict(job->clues.timeline, event->ring.timeline))
		return job;
	if (!event->ring_job_id.known &&
	    !losses_possible(&m->run->losses, job->address_seen_ns, event->ts_ns))
		return job;
	forget_address(m, job);
	return NULL;
}

void matcher_release(struct matcher *m, struct job *job)
{
	forget_fence(m, job);
	forget_address(m, job);
	list_remove(&job->link);
	list_remove(&job->running);
	if (job->holder)
		*job->holder = NULL;
	m->job_count--;
	free(job);
}

static struct job *create_job(struct matcher *m, struct error *err)
{
	if (m->job_count >= MATCHER_MAX_JOBS) {
		error_set(
			err,
			"more than the limit of %d GPU jobs are unfinished at once; record the events that end jobs too",
			MATCHER_MAX_JOBS);
		return NULL;
	}

	struct job *job = malloc(sizeof(*job));
	if (!job) {
		error_no_memory(err);
		return NULL;
	}
	*job = (struct job){
		.id = m->next_id++,
		.owner = { .pid = UNKNOWN, .tid = UNKNOWN },
		.submit_ns = { UNKNOWN, UNKNOWN },
		.run_ns = { UNKNOWN, UNKNOWN },
		.done_ns = { UNKNOWN, UNKNOWN },
		.run_tid = UNKNOWN,
		.start_ns = UNKNOWN,
		.behind_job_id = UNKNOWN,
		.blocked_ns = UNKNOWN,
	};
	list_insert(&m->open, &job->link);
	m->job_count++;
	return job;
}

/* Adds what @event says about which job this is. */
static int learn(struct matcher *m, struct job *job, const struct job_event *event,
		 struct error *err)
{
	ring_clues_add(&job->clues, &event->ring);
	if (!job->ring_job_id.known)
		job->ring_job_id = event->ring_job_id;
	if (event->fence.known && !job->fence.known && index_fence(m, job, event->fence, err) < 0)
		return -1;
	if (event->fence.known) { /* one witness may give more bits than another */
		job->fence.context = MAX(job->fence.context, event->fence.context);
		job->fence.seqno = MAX(job->fence.seqno, event->fence.seqno);
	}
	if (!event->address.known)
		return 0;
	if (ids_conflict(job->address, event->address))
		forget_address(m, job);
	job->address = event->address;
	job->address_seen_ns = event->ts_ns;
	return map_put(&m->by_address, event->address.value, job, err);
}

/* Moves what only the scheduler knew of @nameless into @job, which has the fence, and drops it. */
static int merge(struct matcher *m, struct job *job, struct job *nameless, struct error *err)
{
	struct job_event known = { .ts_ns = nameless->address_seen_ns,
				   .ring_job_id = nameless->ring_job_id,
				   .ring = nameless->clues };

	if (map_get(&m->by_address, nameless->address.value) == nameless)
		known.address = nameless->address;
	if (job->owner.tid == UNKNOWN)
		job->owner = nameless->owner;
	job->submit_ns[WITNESS_SCHEDULER] = nameless->submit_ns[WITNESS_SCHEDULER];
	job->run_ns[WITNESS_SCHEDULER] = nameless->run_ns[WITNESS_SCHEDULER];
	job->done_ns[WITNESS_SCHEDULER] = nameless->done_ns[WITNESS_SCHEDULER];
	job->id = MIN(job->id, nameless->id);
	matcher_release(m, nameless);
	return learn(m, job, &known, err);
}

static bool could_be_same(const struct job *job, const struct job_event *event)
{
	return job && !ids_conflict(job->ring_job_id, event->ring_job_id) &&
	       !names_conflict(job->clues.timeline, event->ring.timeline);
}

/* Gives a submit event that has only an address the fence of the job that its thread just made. */
static void name_submit(const struct matcher *m, struct thread_state *thread,
			struct job_event *event)
{
	const struct job *job = thread->submitted;

	if (could_be_same(job, event) && !job->address.known &&
	    (event->ring_job_id.known ||
	     !losses_touch(&m->run->losses, job_begin_ns(job), event->ts_ns))) {
		event->fence = job->fence;
		event->ring.timeline = job->clues.timeline;
	}
	for (struct sighting *made = thread->made; made < thread->made + GANG_SIZE; made++) {
		if (!made->fence.known || names_conflict(made->timeline, event->ring.timeline))
			continue;
		if (!event->fence.known &&
		    !losses_touch(&m->run->losses, made->ts_ns, event->ts_ns)) {
			event->fence = made->fence;
			event->ring.timeline = made->timeline;
		}
		made->fence.known = false;
		break;
	}
}

static int on_submit(struct matcher *m, struct thread_state *thread, struct job_event event,
		     struct error *err)
{
	if (!event.fence.known)
		name_submit(m, thread, &event);

	struct job *job =
		event.fence.known ? find_fence(m, event.fence, event.ring.timeline) : NULL;
	if (job && (job->submit_ns[event.witness] != UNKNOWN || job->finished)) {
		forget_fence(m, job); /* the key has come round again */
		job = NULL;
	}
	if (!job && !(job = create_job(m, err)))
		return -1;
	job->submit_ns[event.witness] = event.ts_ns;
	if (job->owner.tid == UNKNOWN)
		job->owner = run_identify(m->run, event.tid);
	if (event.witness == WITNESS_DRIVER)
		hold(&thread->submitted, job);
	return learn(m, job, &event, err);
}

/* The job that a run event is about, in @ret; NULL if it is new. */
static int find_running(struct matcher *m, const struct thread_state *thread,
			const struct job_event *event, struct job **ret, struct error *err)
{
	struct job *job = event->fence.known ? find_fence(m, event->fence, event->ring.timeline)
					     : find_address(m, event);

	if (job && job->finished && job->run_ns[event->witness] != UNKNOWN) {
		forget_fence(m, job);
		job = NULL;
	}
	*ret = job;

	/* The scheduler's run event comes just before the driver's, in the same thread. */
	struct job *nameless = thread->ran;
	if (!event->fence.known || !could_be_same(nameless, event) || nameless->fence.known ||
	    nameless->finished || !ids_agree(nameless->ring_job_id, event->ring_job_id))
		return 0;
	if (job)
		return merge(m, job, nameless, err);
	*ret = nameless;
	return 0;
}

static int on_run(struct matcher *m, struct thread_state *thread, const struct job_event *event,
		  struct error *err)
{
	struct job *job;

	if (find_running(m, thread, event, &job, err) < 0 || (!job && !(job = create_job(m, err))))
		return -1;
	job->reruns += job->run_ns[event->witness] != UNKNOWN;
	job->run_ns[event->witness] = event->ts_ns;
	job->run_tid = event->tid;
	hold(&thread->ran, job);
	if (learn(m, job, event, err) < 0)
		return -1;

	struct timeline *timeline = rings_timeline(m->rings, job->clues.timeline, err);
	if (!timeline)
		return -1;
	list_insert(&timeline->running, &job->running);
	return 0;
}

static bool is_neighbour(const struct matcher *m, int64_t earlier_ns, const struct job_event *event)
{
	return event->ts_ns - earlier_ns <= NEIGHBOUR_NS &&
	       !losses_touch(&m->run->losses, earlier_ns, event->ts_ns);
}

/* The first done event of @job: notes what was going on around it. */
static int finish(struct matcher *m, struct cpu_state *cpu, struct job *job,
		  const struct job_event *event, struct error *err)
{
	const struct timeline *timeline = rings_timeline(m->rings, job->clues.timeline, err);
	int64_t run_ns = job_time(job->run_ns);

	if (!timeline)
		return -1;
	job->finished = true;
	job->done_cpu = event->cpu;
	list_insert(&m->finished, &job->link);
	if (run_ns == UNKNOWN)
		return 0;

	struct sighting *hw = &cpu->hw_signal;
	if (hw->fence.known && hw->timeline == job->clues.timeline && hw->ts_ns >= run_ns &&
	    is_neighbour(m, hw->ts_ns, event) && !job->clues.hw_context.known)
		job->clues.hw_context = (struct optional_id){ hw->fence.context, true };
	hw->fence.known = false;

	job->stranger_finished = MAX(timeline->stranger_ns, m->stranger_ns) > run_ns;
	job->ring_has_fences = timeline->hw_signal_ns != 0;
	job->done_by_runner = event->tid > 0 && event->tid == job->run_tid &&
			      event->ts_ns - run_ns < CANCEL_NS && timeline->hw_signal_ns < run_ns;
	return rings_introduce(m->rings, job, err);
}

/* Before Linux 5.7 the scheduler has no run event to link a job that the kernel submitted itself.
 */
static bool are_halves(const struct job *named, const struct job *nameless)
{
	return named->fence.known && !named->address.known &&
	       job_time(named->submit_ns) == UNKNOWN && !nameless->fence.known &&
	       job_time(nameless->run_ns) == UNKNOWN &&
	       !ids_conflict(named->ring_job_id, nameless->ring_job_id) &&
	       !names_conflict(named->clues.timeline, nameless->clues.timeline);
}

static int mark_done(struct matcher *m, struct cpu_state *cpu, struct job *job,
		     const struct job_event *event, struct error *err)
{
	struct job *beside = cpu->finished;

	if (job->done_ns[event->witness] != UNKNOWN)
		return 0;
	job->done_ns[event->witness] = event->ts_ns;
	if (event->address.known)
		forget_address(m, job);
	if (!job->finished && finish(m, cpu, job, event, err) < 0)
		return -1;
	if (beside && is_neighbour(m, job_time(beside->done_ns), event)) {
		if (are_halves(job, beside))
			return merge(m, job, beside, err);
		if (are_halves(beside, job))
			return merge(m, beside, job, err);
	}
	hold(&cpu->finished, job);
	return 0;
}

static int on_done(struct matcher *m, struct cpu_state *cpu, const struct job_event *event,
		   struct error *err)
{
	struct job *job = event->fence.known ? find_fence(m, event->fence, event->ring.timeline)
					     : find_address(m, event);

	if (job)
		return mark_done(m, cpu, job, event, err);
	m->stranger_ns = event->ts_ns;
	return 0;
}

/* A signal that is no known job's finished fence. */
static int on_other_signal(struct matcher *m, struct cpu_state *cpu, const struct job_event *event,
			   struct error *err)
{
	if (event->fence_owner == FENCE_OF_OTHER)
		return 0;

	struct timeline *timeline = rings_timeline(m->rings, event->ring.timeline, err);
	if (!timeline)
		return -1;
	if (event->fence_owner == FENCE_OF_RING) {
		timeline->hw_signal_ns = event->ts_ns;
		cpu->hw_signal =
			(struct sighting){ event->fence, event->ring.timeline, event->ts_ns };
		return 0;
	}

	/* A job's scheduled fence has the context below that of its finished one. */
	struct fence finished = { event->fence.context + 1, event->fence.seqno, true };
	if (find_fence(m, finished, event->ring.timeline))
		return 0;

	struct job *job = cpu->finished;
	if (could_be_same(job, event) && !job->fence.known && job_is_complete(job) &&
	    is_neighbour(m, job_time(job->done_ns), event)) {
		job->done_ns[WITNESS_DRIVER] = event->ts_ns;
		return learn(m, job, event, err);
	}
	/* Or it is the scheduled fence of the job that this thread has just run. */
	const struct thread_state *thread = map_get(&m->threads, (uint64_t)event->tid);
	job = thread ? thread->ran : NULL;
	if (could_be_same(job, event) && !job->fence.known && !job->finished &&
	    m->stranger_ns < job_time(job->run_ns) && is_neighbour(m, job_time(job->run_ns), event))
		return learn(m, job, &(struct job_event){ .fence = finished, .ring = event->ring },
			     err);
	timeline->stranger_ns = event->ts_ns;
	return 0;
}

static void on_fence_init(struct matcher *m, struct thread_state *thread,
			  const struct job_event *event)
{
	struct sighting made = { event->fence, event->ring.timeline, event->ts_ns };
	struct job *ran = thread->ran;

	if (event->fence_owner == FENCE_OF_RING && ran && !ran->finished &&
	    ran->clues.timeline == made.timeline && !ran->clues.hw_context.known &&
	    is_neighbour(m, job_time(ran->run_ns), event))
		ran->clues.hw_context = (struct optional_id){ made.fence.context, true };
	if (event->fence_owner != FENCE_OF_SCHEDULER)
		return;

	const struct fence *scheduled = &thread->last_init.fence;
	if (scheduled->known && scheduled->context + 1 == made.fence.context &&
	    scheduled->seqno == made.fence.seqno) {
		memmove(thread->made + 1, thread->made, (GANG_SIZE - 1) * sizeof(made));
		thread->made[0] = made;
		made.fence.known = false;
	}
	thread->last_init = made;
}

static int take_completion(struct matcher *m, const struct job_event *event, struct error *err)
{
	struct cpu_state *cpu = map_obtain(&m->cpus, (uint64_t)event->cpu, sizeof(*cpu), err);

	if (!cpu)
		return -1;
	if (event->role == ROLE_DONE)
		return on_done(m, cpu, event, err);

	struct job *job = find_fence(m, event->fence, event->ring.timeline);
	return job ? mark_done(m, cpu, job, event, err) : on_other_signal(m, cpu, event, err);
}

int matcher_take(struct matcher *m, const struct job_event *event, struct error *err)
{
	if (event->role == ROLE_DONE || event->role == ROLE_SIGNAL)
		return take_completion(m, event, err);

	struct thread_state *thread =
		map_obtain(&m->threads, (uint64_t)event->tid, sizeof(*thread), err);
	if (!thread)
		return -1;
	if (event->role == ROLE_SUBMIT)
		return on_submit(m, thread, *event, err);
	if (event->role == ROLE_RUN)
		return on_run(m, thread, event, err);
	on_fence_init(m, thread, event);
	return 0;
}

struct job *matcher_settled(struct matcher *m, int64_t now_ns)
{
	struct job *finished =
		m->finished.next != &m->finished ? job_of(m->finished.next, link) : NULL;
	struct job *open = m->open.next != &m->open ? job_of(m->open.next, link) : NULL;

	if (finished && job_time(finished->done_ns) < now_ns - HOLD_NS)
		return finished;
	if (open && m->job_count > CROWDED_JOBS && job_begin_ns(open) < now_ns - ABANDON_NS)
		return open;
	return now_ns == INT64_MAX ? open : NULL;
}
