/* Follows each thread from the start of a sleep to its end. */
#include "record/stacks/sleep_filter.h"

#include "record/stacks/probe.h"
#include "record/system/clock.h"

#define LONG_SLEEP_NS NS_PER_MS
/* Short sleeps may use up this much of their allowance at once. */
#define BURST_NS (100 * NS_PER_MS)
#define MAX_PROBES_IN_ROUND 32
#define GIVE_UP_NS (500 * NS_PER_MS)

struct sleeper {
	pid_t pid, tid;
	bool asleep;
	int64_t since_ns;
	struct stack_event *sample; /* the kernel's, in this round */
	int64_t probed_ns;	    /* when the probe ended, or 0 */
	struct buffer probe;	    /* a queue of one sample */
};

static void sleeper_destroy(struct sleeper *sleeper)
{
	buffer_deinit(&sleeper->probe);
	free(sleeper);
}

void sleep_filter_deinit(struct sleep_filter *s)
{
	struct sleeper *sleeper;

	map_for_each(&s->sleepers, sleeper)
		sleeper_destroy(sleeper);
	map_deinit(&s->sleepers);
}

static bool take_allowance(struct sleep_filter *s, int64_t ts_ns)
{
	if (ts_ns < s->short_due_ns)
		return false;
	s->short_due_ns = MAX(s->short_due_ns, ts_ns - BURST_NS) + s->short_period_ns;
	return true;
}

/* The thread slept at least until @ts_ns. A probe counts only if it was over by then. */
static void end_sleep(struct sleep_filter *s, struct sleeper *sleeper, int64_t ts_ns,
		      struct buffer *queue)
{
	if (sleeper->sample && ts_ns - sleeper->since_ns < LONG_SLEEP_NS &&
	    !take_allowance(s, ts_ns))
		sleeper->sample->type = STACK_IGNORED;
	if (sleeper->probed_ns && sleeper->probed_ns <= ts_ns)
		buffer_append(queue, sleeper->probe.data, sleeper->probe.size);
	sleeper->asleep = false;
	sleeper->sample = NULL;
	sleeper->probed_ns = 0;
}

static int follow(struct sleep_filter *s, struct stack_event *event, struct buffer *queue,
		  struct error *err)
{
	bool sampled = event->type == STACK_SAMPLE && event->sample.blocked;

	if (event->type == STACK_SWITCH_IN) {
		struct sleeper *sleeper = map_get(&s->sleepers, (uint64_t)event->tid);

		if (sleeper)
			end_sleep(s, sleeper, event->ts_ns, queue);
	} else if (sampled || event->type == STACK_SLEEP) {
		struct sleeper *sleeper =
			map_obtain(&s->sleepers, (uint64_t)event->tid, sizeof(*sleeper), err);

		if (!sleeper)
			return -1;
		*sleeper = (struct sleeper){ .pid = event->pid,
					     .tid = event->tid,
					     .asleep = true,
					     .since_ns = event->ts_ns,
					     .sample = sampled ? event : NULL,
					     .probe = sleeper->probe };
	}
	return 0;
}

/* Returns whether the next round has anything to do for @sleeper. */
static bool tend(struct sleep_filter *s, struct sleeper *sleeper, int64_t now_ns, unsigned *probes,
		 struct buffer *queue)
{
	int64_t slept_ns = now_ns - sleeper->since_ns;
	struct stack_event sample = { STACK_SAMPLE, sleeper->pid, sleeper->tid, sleeper->since_ns,
				      .sample.blocked = true };

	if (sleeper->probed_ns)
		end_sleep(s, sleeper, now_ns, queue);
	if (!sleeper->asleep || sleeper->sample || slept_ns > GIVE_UP_NS)
		return false;
	if (slept_ns < SLEEP_FILTER_ROUND_NS || (*probes)++ >= MAX_PROBES_IN_ROUND)
		return true;
	sleeper->probe.size = 0;
	if (!probe_thread(s->ids, s->stack_bytes, sample, &sleeper->probe))
		return false;
	sleeper->probed_ns = clock_now_ns();
	return true;
}

int sleep_filter_round(struct sleep_filter *s, struct stack_event *const *events, size_t count,
		       int64_t now_ns, struct buffer *queue, struct error *err)
{
	struct map waiting = { 0 };
	struct sleeper *sleeper;
	unsigned probes = 0;
	int result = 0;

	for (size_t i = 0; i < count && result == 0; i++)
		result = follow(s, events[i], queue, err);
	s->oldest_ns = now_ns;
	map_for_each(&s->sleepers, sleeper) {
		bool waits = result == 0 && tend(s, sleeper, now_ns, &probes, queue);

		if (waits)
			result = map_put(&waiting, (uint64_t)sleeper->tid, sleeper, err);
		if (waits && result == 0)
			s->oldest_ns = MIN(s->oldest_ns, sleeper->since_ns);
		else
			sleeper_destroy(sleeper);
	}
	map_deinit(&s->sleepers);
	s->sleepers = waiting;
	return result;
}
