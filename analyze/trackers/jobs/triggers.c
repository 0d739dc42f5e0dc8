/*
 * A flight recorder's triggers, and for a stall, the job that was stuck.
 *
 * A stall states when the job reached its ring. The job is the one, of those unfinished at the
 * trigger, that did so nearest to that time. Its row of gpu_jobs comes after the trigger, so from
 * the first stall on this tracker listens to the run's rows. A reset that runs the job again
 * replaces its run_ns, so recent run events are remembered too, and lead to its fence.
 */
#include "analyze/trackers/jobs/dialect.h"
#include "analyze/trackers/tracker.h"

/* The driver's and the scheduler's events for one job lie microseconds apart. */
#define NEAR_NS NS_PER_MS
#define REMEMBERED_RUNS (1 << 16)
#define MAX_TRIGGERS 1024

struct job_run {
	int64_t ts_ns;
	uint64_t fence_key;
};

struct trigger {
	union triggers_row row;
	bool is_stall;
	struct job_run nearest_run; /* ts_ns is UNKNOWN if none is near */
	int64_t distance_ns;	    /* of the job in the row */
};

struct triggers {
	struct row_sink listener;
	struct run *run;
	struct row_sink *output;
	struct row_tee tee;
	ARRAY(struct trigger) list;
	uint64_t run_count;
	struct job_run runs[REMEMBERED_RUNS];
};

/* Above NEAR_NS if @ts_ns is unknown. */
static int64_t distance_of(const struct trigger *trigger, int64_t ts_ns)
{
	return ts_ns == UNKNOWN ? INT64_MAX : llabs(ts_ns - trigger->row.since_ns.integer);
}

static int64_t job_distance(const struct trigger *trigger, const union gpu_jobs_row *job)
{
	struct fence fence = { (uint64_t)job->context.integer, (uint64_t)job->seqno.integer,
			       job->context.kind != VALUE_NULL };

	if (job->run_ns.kind == VALUE_NULL ||
	    (job->done_ns.kind != VALUE_NULL && job->done_ns.integer <= trigger->row.ts_ns.integer))
		return INT64_MAX;
	if (fence.known && fence_key(fence) == trigger->nearest_run.fence_key &&
	    trigger->nearest_run.ts_ns != UNKNOWN)
		return MIN(distance_of(trigger, trigger->nearest_run.ts_ns),
			   distance_of(trigger, job->run_ns.integer));
	return distance_of(trigger, job->run_ns.integer);
}

static int keep_text(struct run *run, struct value text, struct value *ret, struct error *err)
{
	*ret = text;
	if (text.kind == VALUE_NULL)
		return 0;
	ret->text = run_intern(run, bytes_of(text.text), err);
	return ret->text ? 0 : -1;
}

static int blame(struct run *run, union triggers_row *row, const union gpu_jobs_row *job,
		 struct error *err)
{
	row->job_id = job->job_id;
	row->context = job->context;
	row->seqno = job->seqno;
	row->pid = job->pid;
	row->finished = value_integer(job->done_ns.kind != VALUE_NULL);
	row->done_ns = job->done_ns;
	row->reruns = job->reruns;
	if (keep_text(run, job->device, &row->device, err) < 0 ||
	    keep_text(run, job->timeline, &row->timeline, err) < 0 ||
	    keep_text(run, job->process, &row->process, err) < 0)
		return -1;
	return keep_text(run, job->thread, &row->thread, err);
}

static int take_job(struct row_sink *sink, enum table_id table, const struct value *cells,
		    struct error *err)
{
	struct triggers *t = (struct triggers *)sink;
	const union gpu_jobs_row *job = (const union gpu_jobs_row *)cells;

	(void)table;
	for (size_t i = 0; i < t->list.count; i++) {
		struct trigger *trigger = &t->list.items[i];
		int64_t distance_ns = trigger->is_stall ? job_distance(trigger, job) : INT64_MAX;

		if (distance_ns >= trigger->distance_ns)
			continue;
		trigger->distance_ns = distance_ns;
		if (blame(t->run, &trigger->row, job, err) < 0)
			return -1;
	}
	return 0;
}

static void *triggers_create(struct run *run, struct error *err)
{
	struct triggers *t = allocate(1, sizeof(*t), err);

	if (!t)
		return NULL;
	t->listener = (struct row_sink){ TABLE_BIT(TABLE_GPU_JOBS), take_job };
	t->run = run;
	t->output = run->sink;
	return t;
}

static void triggers_destroy(void *tracker)
{
	struct triggers *t = tracker;

	free(t->list.items);
	free(t);
}

static int on_run(void *tracker, const void *binding, const struct event *event, struct error *err)
{
	struct triggers *t = tracker;
	struct job_event job_event;
	int status = dialect_read(binding, event, t->run, &job_event, err);

	if (status > 0 && job_event.fence.known)
		t->runs[t->run_count++ % REMEMBERED_RUNS] =
			(struct job_run){ event->ts_ns, fence_key(job_event.fence) };
	return MIN(status, 0);
}

static int triggers_bind(void *tracker, const struct event_format *format, struct binding *ret,
			 struct error *err)
{
	const struct triggers *t = tracker;
	struct dialect_binding binding;

	if (!(t->output->wanted & TABLE_BIT(TABLE_TRIGGERS)) ||
	    dialect_bind(format, &binding) != DIALECT_BOUND || binding.rule->role != ROLE_RUN)
		return 0;
	return binding_set(ret, on_run, &binding, sizeof(binding), err);
}

static void await_job(struct triggers *t, struct trigger *trigger)
{
	trigger->is_stall = true;
	for (size_t i = 0; i < MIN(t->run_count, REMEMBERED_RUNS); i++)
		if (distance_of(trigger, t->runs[i].ts_ns) <
		    MIN(distance_of(trigger, trigger->nearest_run.ts_ns), NEAR_NS))
			trigger->nearest_run = t->runs[i];
	if (t->tee.count)
		return;
	row_tee_add(&t->tee, t->output);
	row_tee_add(&t->tee, &t->listener);
	t->run->sink = &t->tee.sink;
}

static int triggers_record(void *tracker, const struct record *record, struct error *err)
{
	struct triggers *t = tracker;
	const char *kind, *detail;

	if (record->type != RECORD_TRIGGER || !(t->output->wanted & TABLE_BIT(TABLE_TRIGGERS)))
		return 0;
	if (run_intern_optional(t->run, record->trigger.kind, &kind, err) < 0 ||
	    run_intern_optional(t->run, record->trigger.detail, &detail, err) < 0)
		return -1;

	union triggers_row row = { .ts_ns = value_integer(record->ts_ns),
				   .kind = value_text(kind),
				   .detail = value_text(detail),
				   .since_ns = value_known(record->trigger.since_ns) };

	/* Every job is held against every waiting trigger, so later ones go without their job. */
	if (t->list.count == MAX_TRIGGERS)
		return t->output->put(t->output, TABLE_TRIGGERS, row.cells, err);

	struct trigger *trigger = ARRAY_PUSH(&t->list, err);
	if (!trigger)
		return -1;
	*trigger = (struct trigger){ row, .nearest_run.ts_ns = UNKNOWN, .distance_ns = NEAR_NS };
	if (bytes_is(record->trigger.kind, TRIGGER_GPU_STALL) &&
	    record->trigger.since_ns != UNKNOWN)
		await_job(t, trigger);
	return 0;
}

static int triggers_finish(void *tracker, struct error *err)
{
	struct triggers *t = tracker;

	t->run->sink = t->output;
	for (size_t i = 0; i < t->list.count; i++)
		if (t->output->put(t->output, TABLE_TRIGGERS, t->list.items[i].row.cells, err) < 0)
			return -1;
	return 0;
}

const struct tracker_type triggers_tracker = {
	.create = triggers_create,
	.bind = triggers_bind,
	.record = triggers_record,
	.finish = triggers_finish,
	.destroy = triggers_destroy,
};
