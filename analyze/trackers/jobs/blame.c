/*
 * Shares out a job's wait among those who executed on its engine meanwhile, from when it could have
 * run. For example, in ms:
 *
 *   job       submit  run  start  done
 *   encoder        0    1      1     9
 *   game           2    3      9    11
 *
 * The game could have run from 2 ms on, and the encoder executed from then until 9 ms, so it was
 * blocked by the encoder for 7 ms.
 *
 * The time before that, until its dependencies were ready, goes to the owner of the job that was
 * ready last, whichever engine that job ran on.
 *
 * Where firmware shares the engine, a job that ends later may have taken time slices too. Nothing
 * shows how many, so its process is named, and the time that the two shared is given as a bound.
 * A job that had the engine to itself is in doubt too if it waited while others shared it: its own
 * start is right, but not how much of its wait each of them took.
 */
#include "analyze/trackers/jobs/blame.h"

struct blocking {
	struct blocking *next; /* in order of first appearance, so that rows have a fixed order */
	const struct engine *engine;
	const struct owner *waiter;
	const struct owner *holder;
	int64_t jobs;
	int64_t hw_queue_ns;
	int64_t sw_queue_ns;
	int64_t shared_ns;
	int64_t dependent_jobs;
	int64_t dependency_ns;
	bool in_doubt;
	bool is_off_gpu;
	bool has_row; /* one of its jobs counts in the time window */

	/* The job being looked at, and what it has added so far. */
	int64_t job_id;
	int64_t job_shared_ns;
	bool job_is_counted;
};

/* The last execution on an engine that was shared in an unknown way. */
struct last_shared {
	int64_t end_ns;
	unsigned doubts;
};

/* One job's wait, as it is being shared out. */
struct inquiry {
	struct job *job;
	const struct owner *waiter;
	int64_t blocked_ns;
	int64_t longest_ns;
};

/* What one holder has to do with a job's wait. */
struct share {
	int64_t sw_queue_ns, hw_queue_ns, shared_ns;
};

void blame_deinit(struct blame *b)
{
	map_deinit_free(&b->owners);
	map_deinit_free(&b->blockings);
	map_deinit_free(&b->last_shared);
}

static const struct owner *obtain_owner(struct blame *b, struct owner wanted, bool is_driver,
					struct error *err)
{
	if (is_driver)
		wanted = (struct owner){ UNKNOWN, job_driver_name };

	uint64_t key = hash_u64((uintptr_t)wanted.name) + (uint64_t)wanted.pid;
	struct owner *owner = map_obtain(&b->owners, key, sizeof(*owner), err);
	if (owner)
		*owner = wanted;
	return owner;
}

static const struct owner *owner_of(struct blame *b, const struct job *job, struct error *err)
{
	return obtain_owner(b, (struct owner){ job->owner.pid, job->owner.process },
			    job->purpose != NULL, err);
}

static struct blocking *obtain_blocking(struct blame *b, const struct engine *engine,
					const struct owner *waiter, const struct owner *holder,
					struct error *err)
{
	uint64_t key = hash_u64(hash_u64((uintptr_t)waiter) ^ (uintptr_t)holder) + engine->index;
	struct blocking *pair = map_obtain(&b->blockings, key, sizeof(*pair), err);

	if (pair && !pair->engine) {
		*pair = (struct blocking){ .engine = engine, .waiter = waiter, .holder = holder };
		*(b->last_blocking ? &b->last_blocking->next : &b->first_blocking) = pair;
		b->last_blocking = pair;
	}
	return pair;
}

static void add_to_totals(struct blocking *pair, const struct job *job, struct share share,
			  int64_t shared_ns)
{
	if (!pair->job_is_counted && (share.hw_queue_ns || share.shared_ns)) {
		pair->job_is_counted = true;
		pair->jobs++;
	}
	pair->has_row = true;
	pair->shared_ns = add_known(pair->shared_ns, shared_ns);
	pair->sw_queue_ns = add_known(pair->sw_queue_ns, share.sw_queue_ns);
	pair->hw_queue_ns = add_known(pair->hw_queue_ns, share.hw_queue_ns);
	pair->in_doubt |= job->doubts && (share.sw_queue_ns || share.shared_ns);
}

static int add_share(struct blame *b, struct inquiry *q, const struct owner *holder,
		     struct share share, struct error *err)
{
	struct job *job = q->job;
	struct blocking *pair = obtain_blocking(b, job->ring->engine, q->waiter, holder, err);

	if (!pair)
		return -1;
	if (pair->job_id != job->id) {
		pair->is_off_gpu = job->timeline->queue.is_off_gpu;
		pair->job_id = job->id;
		pair->job_shared_ns = 0;
		pair->job_is_counted = false;
	}

	/* A holder's jobs may overlap each other, and cannot take more than all of the time. */
	int64_t left_ns = job_time(job->done_ns) - job_time(job->run_ns) - pair->job_shared_ns;
	pair->job_shared_ns += MIN(share.shared_ns, left_ns);
	if (window_counts(&b->run->window, job_life(job)))
		add_to_totals(pair, job, share, MIN(share.shared_ns, left_ns));
	if (holder == q->waiter)
		return 0;

	int64_t held_ns = share.sw_queue_ns + MAX(share.hw_queue_ns, pair->job_shared_ns);
	q->blocked_ns = add_known(q->blocked_ns, share.sw_queue_ns + share.hw_queue_ns);
	if (held_ns > q->longest_ns) {
		q->longest_ns = held_ns;
		job->blocked_by = holder->name;
		job->shared_ns = pair->job_shared_ns;
	}
	return 0;
}

static int share_out(struct blame *b, struct inquiry *q, int64_t begin_ns,
		     const struct rivals *rivals, struct error *err)
{
	const struct job *job = q->job;
	int64_t run_ns = job_time(job->run_ns), done_ns = job_time(job->done_ns);
	bool is_shared = job->doubts & DOUBTS_OF_SHARING;

	occupancy_for_each(&job->ring->engine->occupancy, holder, begin_ns) {
		struct span on_engine = { run_ns, is_shared ? done_ns : job->start_ns };
		struct share share = { holder_time_ns(holder, (struct span){ begin_ns, run_ns }),
				       holder_time_ns(holder, on_engine), 0 };

		if (is_shared)
			share.shared_ns = holder_presence_ns(holder, run_ns);
		if (add_share(b, q, holder->owner, share, err) < 0)
			return -1;
	}
	for (size_t i = 0; i < rivals->count; i++) {
		const struct owner *holder = owner_of(b, rivals->jobs[i], err);
		int64_t from_ns = MAX(run_ns, job_time(rivals->jobs[i]->run_ns));

		if (!holder ||
		    add_share(b, q, holder,
			      (struct share){ .shared_ns = MAX(done_ns - from_ns, 0) }, err) < 0)
			return -1;
	}
	return 0;
}

static int add_dependency(struct blame *b, const struct inquiry *q, struct error *err)
{
	const struct job *job = q->job;

	if (job->dependency_ns <= 0 || !window_counts(&b->run->window, job_life(job)))
		return 0;

	const struct owner *holder =
		obtain_owner(b, (struct owner){ job->depends_on_pid, job->depends_on },
			     job->depends_on_driver, err);
	struct blocking *pair =
		holder ? obtain_blocking(b, job->ring->engine, q->waiter, holder, err) : NULL;
	if (!pair)
		return -1;
	pair->has_row = true;
	pair->is_off_gpu = job->timeline->queue.is_off_gpu;
	pair->dependent_jobs++;
	pair->dependency_ns = add_known(pair->dependency_ns, job->dependency_ns);
	return 0;
}

/* Doubts a job whose blocked time would rest on the estimates for jobs that shared its engine. */
static int pass_on_doubt(struct blame *b, const struct inquiry *q, int64_t begin_ns,
			 struct error *err)
{
	struct job *job = q->job;
	const struct engine *engine = job->ring->engine;

	if (job->doubts) {
		struct last_shared *last =
			map_obtain(&b->last_shared, engine->index, sizeof(*last), err);

		if (!last)
			return -1;
		*last = (struct last_shared){ job_time(job->done_ns), job->doubts };
		return 0;
	}

	const struct last_shared *last = map_get(&b->last_shared, engine->index);
	if (!last || last->end_ns <= begin_ns)
		return 0;
	occupancy_for_each(&engine->occupancy, holder, begin_ns)
		job_doubt(job, holder->owner == q->waiter ? 0 : last->doubts);
	return 0;
}

int blame_take(struct blame *b, struct job *job, const struct rivals *rivals,
	       int64_t needed_from_ns, struct error *err)
{
	struct occupancy *occupancy = &job->ring->engine->occupancy;
	int64_t begin_ns = job_begin_ns(job) + MAX(job->dependency_ns, 0);
	struct inquiry q = { .job = job, .waiter = owner_of(b, job, err) };

	if (!q.waiter || pass_on_doubt(b, &q, begin_ns, err) < 0 ||
	    share_out(b, &q, begin_ns, rivals, err) < 0 || add_dependency(b, &q, err) < 0)
		return -1;
	if (begin_ns < occupancy->forgotten_ns)
		b->cut_short += window_overlaps(&b->run->window, job_life(job));
	else if (job_time(job->submit_ns) != UNKNOWN && (q.blocked_ns || !job->shared_ns))
		job->blocked_ns = q.blocked_ns;
	/* Whoever held the engine may have been the job's own process, if that is not known. */
	if (begin_ns < occupancy->forgotten_ns || (!q.waiter->name && q.waiter->pid == UNKNOWN))
		job->blocked_by = NULL;
	return occupancy_add(occupancy, q.waiter,
			     (struct span){ job->start_ns, job_time(job->done_ns) },
			     job_time(job->run_ns), needed_from_ns, err);
}

int blame_finish(struct blame *b, struct error *err)
{
	bool recorded = b->run->facts.has_dependencies;

	for (const struct blocking *pair = b->first_blocking; pair; pair = pair->next)
		if (pair->has_row &&
		    ROW_PUT(b->run->sink, err, gpu_blocking,
			    .device = value_text(pair->engine->device),
			    .timeline = value_text(pair->engine->name),
			    .waiter_pid = value_known(pair->waiter->pid),
			    .waiter = value_text(pair->waiter->name),
			    .holder_pid = value_known(pair->holder->pid),
			    .holder = value_text(pair->holder->name),
			    .jobs = value_integer(pair->jobs),
			    .hw_queue_ns = value_integer(pair->hw_queue_ns),
			    .sw_queue_ns = value_integer(pair->sw_queue_ns),
			    .in_doubt = value_integer(pair->in_doubt),
			    .shared_ns = value_integer(pair->shared_ns),
			    .dependent_jobs =
				    value_known(recorded ? pair->dependent_jobs : UNKNOWN),
			    .dependency_ns = value_known(recorded ? pair->dependency_ns : UNKNOWN),
			    .off_gpu = value_integer(pair->is_off_gpu)) < 0)
			return -1;
	if (!b->cut_short)
		return 0;
	return run_note(
		b->run, err, NOTE_LIMIT,
		"%lld GPU jobs waited while too many others executed to remember them all, so their blocked_ns is NULL and gpu_blocking is too low",
		(long long)b->cut_short);
}
