/* The stretches that threads spent on each CPU, between context switches. */
#include "analyze/trackers/tracker.h"

struct slice {
	int64_t tid;
	int64_t start_ns;
};

struct cpu_slices {
	struct run *run;
	struct map running;    /* of struct slice, by CPU */
	int64_t lost_until_ns; /* the end of the last gap in switch records */
};

/* A slice needs both its switches, with no loss between them. The idle task has none. */
static int on_switch(void *tracker, const struct switch_fact *change, struct error *err)
{
	struct cpu_slices *s = tracker;
	struct slice *running =
		map_obtain(&s->running, (uint64_t)change->cpu, sizeof(*running), err);

	if (!running)
		return -1;

	struct slice ended = *running;
	*running = (struct slice){ change->next_tid, change->ts_ns };
	if (ended.tid <= 0 || ended.tid != change->prev_tid || ended.start_ns < s->lost_until_ns ||
	    losses_touch(&s->run->losses, ended.start_ns, change->ts_ns))
		return 0;

	struct identity who = run_identify(s->run, ended.tid);
	if (change->prev_name.data &&
	    run_intern_optional(s->run, bytes_unpad(change->prev_name), &who.thread, err) < 0)
		return -1;
	return ROW_PUT(s->run->sink, err, cpu_slices, .cpu = value_known(change->cpu),
		       .start_ns = value_integer(ended.start_ns),
		       .duration_ns = value_known(elapsed(ended.start_ns, change->ts_ns)),
		       .pid = value_known(who.pid), .tid = value_integer(ended.tid),
		       .thread = value_text(who.thread));
}

static int slices_record(void *tracker, const struct record *record, struct error *err)
{
	struct cpu_slices *s = tracker;
	const struct record_gap *gap = &record->gap;

	(void)err;
	if (record->type == RECORD_GAP && bytes_is(gap->source, GAP_SOURCE_SWITCHES))
		s->lost_until_ns =
			MAX(s->lost_until_ns, gap->to_ns == UNKNOWN ? RECORD_MAX_NS : gap->to_ns);
	return 0;
}

static int slices_init(void *tracker, struct run *run, struct error *err)
{
	struct cpu_slices *s = tracker;

	if (!run_wants(run, TABLE_BIT(TABLE_CPU_SLICES)))
		return 0;
	s->run = run;
	return SUBSCRIBE(&run->facts.switches, on_switch, s, err) < 0 ? -1 : 1;
}

static void slices_deinit(void *tracker)
{
	struct cpu_slices *s = tracker;

	map_deinit_free(&s->running);
}

const struct tracker_type cpu_slices_tracker = {
	.size = sizeof(struct cpu_slices),
	.init = slices_init,
	.record = slices_record,
	.deinit = slices_deinit,
};
