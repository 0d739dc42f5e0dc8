/*
 * An engine is a timer that executes the first job of a list, for as long as the job asks. With
 * time slices, a queue whose slice is over goes to the back with all its jobs. For example, with
 * slices of 2 ms, a job A of 5 ms that is run at 0 and a job B of 3 ms that is run at 1:
 *
 *   ms     0 1 2 3 4 5 6 7
 *   job    A A B B A A B A
 *
 * Each unbroken stretch of one job is a turn, and /proc/simulated-gpu-turns lists them as CSV.
 */
#include <linux/proc_fs.h>
#include <linux/vmalloc.h>

#include "tests/vm/module/gpu.h"

#define TURNS_NAME GPU_NAME "-turns"
#define MAX_TURNS 400000

static struct turn {
	const struct job_record *job;
	u64 from_ns, to_ns;
} * turns;
static unsigned int turn_count;
static DEFINE_SPINLOCK(turns_lock);

static void turns_add(const struct job_record *job, u64 from_ns, u64 to_ns)
{
	spin_lock(&turns_lock);
	if (!WARN_ON_ONCE(turn_count == MAX_TURNS))
		turns[turn_count++] = (struct turn){ job, from_ns, to_ns };
	spin_unlock(&turns_lock);
}

static int turns_show(struct seq_file *out, void *unused)
{
	spin_lock_irq(&turns_lock);

	unsigned int count = turn_count;

	spin_unlock_irq(&turns_lock);
	seq_puts(out, "context,seqno,from_ns,to_ns\n");
	for (unsigned int i = 0; i < count; i++)
		seq_printf(out, "%llu,%llu,%llu,%llu\n", turns[i].job->context, turns[i].job->seqno,
			   turns[i].from_ns, turns[i].to_ns);
	return 0;
}

int turns_init(void)
{
	turns = vmalloc(MAX_TURNS * sizeof(*turns));
	if (turns && proc_create_single(TURNS_NAME, 0444, NULL, turns_show))
		return 0;
	vfree(turns);
	turns = NULL;
	return -ENOMEM;
}

void turns_deinit(void)
{
	if (turns)
		remove_proc_entry(TURNS_NAME, NULL);
	vfree(turns);
}

/* Gives the engine to its first job. The queue that had it until now, if any, is @last. */
static void begin_turn(struct engine *engine, const struct queue *last, u64 now_ns)
{
	struct job *job = list_first_entry_or_null(&engine->jobs, struct job, link);

	if (!job)
		return;
	engine->since_ns = now_ns;
	job->record->start_ns = job->record->start_ns ?: now_ns;
	if (job->record->queue != last || now_ns >= engine->slice_end_ns)
		engine->slice_end_ns = engine->slice_ns ? now_ns + engine->slice_ns : U64_MAX;
	if (!(job->record->flags & GPU_JOB_HANG) || engine->ends_hangs)
		hrtimer_start(&engine->timer, min(now_ns + job->left_ns, engine->slice_end_ns),
			      HRTIMER_MODE_ABS);
}

static void send_to_back(struct engine *engine, const struct queue *queue)
{
	struct job *job, *next;
	LIST_HEAD(moved);

	list_for_each_entry_safe(job, next, &engine->jobs, link)
	{
		if (job->record->queue == queue)
			list_move_tail(&job->link, &moved);
	}
	list_splice_tail(&moved, &engine->jobs);
}

static enum hrtimer_restart engine_interrupt(struct hrtimer *timer)
{
	struct engine *engine = container_of(timer, struct engine, timer);
	struct dma_fence *finished = NULL;

	spin_lock(&engine->lock);

	struct job *job = list_first_entry(&engine->jobs, struct job, link);
	u64 now_ns = ktime_get_ns();

	turns_add(job->record, engine->since_ns, now_ns);
	job->left_ns -= min(job->left_ns, now_ns - engine->since_ns);
	if (!job->left_ns) {
		job->record->done_ns = now_ns;
		finished = dma_fence_get(job->hardware);
		list_del(&job->link);
	}
	if (now_ns >= engine->slice_end_ns)
		send_to_back(engine, job->record->queue);
	begin_turn(engine, job->record->queue, now_ns);
	spin_unlock(&engine->lock);
	if (finished)
		dma_fence_signal(finished);
	dma_fence_put(finished);
	return HRTIMER_NORESTART;
}

void engine_init(struct engine *engine, const char *name, u64 slice_ns)
{
	engine->name = name;
	engine->slice_ns = slice_ns;
	spin_lock_init(&engine->lock);
	INIT_LIST_HEAD(&engine->jobs);
	hrtimer_setup(&engine->timer, engine_interrupt, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
}

void engine_deinit(struct engine *engine)
{
	hrtimer_cancel(&engine->timer);
}

void engine_add(struct engine *engine, struct job *job)
{
	list_add_tail(&job->link, &engine->jobs);
	if (list_is_singular(&engine->jobs))
		begin_turn(engine, NULL, job->record->run_ns);
}

void engine_end_hangs(struct engine *engine)
{
	spin_lock_irq(&engine->lock);
	engine->ends_hangs = true;
	if (!hrtimer_active(&engine->timer))
		begin_turn(engine, NULL, ktime_get_ns());
	spin_unlock_irq(&engine->lock);
}
