/*
 * Turns context switches and wake-ups into the states of threads.
 *
 *   Time  Event                          Thread 7 is then
 *   10    sched_switch, 7 leaves in S    sleeping
 *   14    sched_waking of 7, by 9        runnable; 9 ended the sleep
 *   15    sched_wakeup of 7              still runnable, and its CPU is now known
 *   17    sched_switch to 7              running
 *
 * try_to_wake_up() writes sched_waking before it looks at whether the thread has left its CPU. One
 * that finds the thread running has either cancelled a sleep, or will end the sleep that is just
 * beginning. Only what follows tells which: in the second case the thread runs again with no
 * further sched_waking.
 *
 * Any CPU may wake any thread, so no state is known while the events of some CPU are missing. What
 * each of the other CPUs runs is still followed, and gives the first states afterwards.
 */
#include "analyze/trackers/states/roster.h"
#include "analyze/trackers/tracker.h"

#define MAX_CPUS 8192 /* the largest NR_CPUS */
/* Leaving a CPU takes microseconds, unless a hypervisor takes the CPU away meanwhile. */
#define MAX_LEAVING_NS NS_PER_MS

struct states {
	struct run *run;
	struct roster roster;
	int32_t running[MAX_CPUS]; /* the thread on each CPU; 0 if it is idle or unknown */
	size_t cpu_end;		   /* above every CPU that has had a switch */
	int64_t gap_until_ns;	   /* the events of some CPU are missing */
	int64_t blackout_until_ns; /* those of any CPU may be */
	bool is_following;	   /* the roster is up to date */
	bool is_filtered;	   /* some switch was left out without a gap */
	bool has_switches, has_wakeups, has_gaps;
};

/* Whether anyone has a use for states. Sampled CPU times take the place of our totals. */
static bool is_wanted(const struct states *s)
{
	return s->run->facts.states.count || s->roster.wants_totals ||
	       run_wants(s->run, TABLE_BIT(TABLE_THREAD_STATES));
}

/* Returns 1 if every CPU's events are there at @ts_ns, 0 if not, or -1. */
static int resume(struct states *s, int64_t ts_ns, struct error *err)
{
	int64_t from_ns = MAX(s->gap_until_ns, s->run->losses.window_from_ns);

	if (ts_ns < from_ns)
		return 0;
	s->is_following = true;
	for (size_t cpu = 0; cpu < s->cpu_end; cpu++) {
		if (!s->running[cpu])
			continue;

		struct roster_thread *thread = roster_obtain(&s->roster, s->running[cpu], err);

		if (!thread ||
		    roster_enter(&s->roster, thread, from_ns, STATE_RUNNING, (int64_t)cpu, err) < 0)
			return -1;
	}
	return 1;
}

static inline int follow(struct states *s, int64_t ts_ns, struct error *err)
{
	return s->is_following ? 1 : resume(s, ts_ns, err);
}

/* Thread @tid was last seen to get this CPU, but another leaves it: the trace is filtered. */
static int lose_track(struct states *s, int64_t tid, const struct switch_fact *change,
		      struct error *err)
{
	struct roster_thread *thread = roster_obtain(&s->roster, tid, err);

	if (!thread)
		return -1;
	if (thread->state != STATE_RUNNING || thread->cpu != change->cpu)
		return 0;
	s->is_filtered = true;
	return roster_doubt(&s->roster, thread, change->ts_ns, err);
}

/* Ends every stretch. In a filtered trace, a thread that seems to run may have left long ago. */
static int forget_states(struct states *s, int64_t ts_ns, struct error *err)
{
	if (follow(s, ts_ns, err) < 0)
		return -1;
	for (size_t cpu = 0; s->is_filtered && cpu < s->cpu_end; cpu++) {
		const struct switch_fact unseen = { .ts_ns = ts_ns, .cpu = (int64_t)cpu };

		if (s->running[cpu] && lose_track(s, s->running[cpu], &unseen, err) < 0)
			return -1;
	}
	return roster_forget_states(&s->roster, ts_ns, err);
}

static int leave(struct states *s, const struct switch_fact *change, struct error *err)
{
	struct roster *r = &s->roster;
	struct roster_thread *thread = roster_obtain(r, change->prev_tid, err);

	if (!thread)
		return -1;
	/* Where times are equal, its arrival on another CPU can come first. */
	if (thread->state == STATE_RUNNING && thread->cpu != change->cpu &&
	    thread->since_ns >= change->ts_ns)
		return 0;
	if (thread->state != STATE_UNKNOWN &&
	    (thread->state != STATE_RUNNING || thread->cpu != change->cpu) &&
	    roster_doubt(r, thread, change->ts_ns, err) < 0)
		return -1;
	if (change->prev_state == THREAD_ENDED)
		return roster_retire(r, thread, change->ts_ns, err);
	if (change->prev_state == THREAD_RUNNABLE)
		return roster_enter(r, thread, change->ts_ns, STATE_RUNNABLE, change->cpu, err);
	if (change->ts_ns - thread->early.ts_ns > MAX_LEAVING_NS)
		thread->early.waker = WAKER_NONE;
	return roster_enter(r, thread, change->ts_ns,
			    change->prev_state == THREAD_UNINTERRUPTIBLE ? STATE_IO
									 : STATE_SLEEPING,
			    UNKNOWN, err);
}

/* Makes @change the end of a sleep that no sched_waking has ended. */
static void end_sleep(const struct roster_thread *thread, struct state_fact *change)
{
	if (thread->early.waker != WAKER_NONE) {
		change->waker = thread->early.waker;
		change->waker_tid = thread->early.waker_tid;
		change->was_runnable = true;
	} else if (change->waker == WAKER_NONE) {
		change->waker = WAKER_UNKNOWN;
	}
}

static int arrive(struct states *s, const struct switch_fact *event, struct error *err)
{
	struct roster_thread *thread = roster_obtain(&s->roster, event->next_tid, err);
	struct state_fact change = { .ts_ns = event->ts_ns,
				     .tid = event->next_tid,
				     .state = STATE_RUNNING,
				     .waker_tid = UNKNOWN,
				     .cpu = event->cpu };

	if (!thread)
		return -1;
	if (roster_is_asleep(thread))
		end_sleep(thread, &change);
	else if (thread->state == STATE_RUNNING &&
		 roster_doubt(&s->roster, thread, event->ts_ns, err) < 0)
		return -1;
	return roster_change(&s->roster, thread, &change, err);
}

static int on_switch(void *tracker, const struct switch_fact *change, struct error *err)
{
	struct states *s = tracker;

	if (!is_wanted(s))
		return 0;

	int following = follow(s, change->ts_ns, err);
	int64_t expected = 0;

	s->has_switches = true;
	if (change->cpu >= 0 && change->cpu < MAX_CPUS && change->ts_ns >= s->blackout_until_ns) {
		expected = s->running[change->cpu];
		s->running[change->cpu] = change->next_tid > 0 && change->next_tid <= INT32_MAX
						  ? (int32_t)change->next_tid
						  : 0;
		s->cpu_end = MAX(s->cpu_end, (size_t)change->cpu + 1);
	}
	if (following <= 0)
		return following;
	if (expected && expected != change->prev_tid && lose_track(s, expected, change, err) < 0)
		return -1;
	if (change->prev_tid > 0 && leave(s, change, err) < 0)
		return -1;
	return change->next_tid > 0 ? arrive(s, change, err) : 0;
}

/*
 * A waker may leave the rest of the work to the CPU that gets the thread. That CPU then writes
 * sched_wakeup in an interrupt, in its idle task or in its migration thread.
 */
static bool may_be_handed_over(const struct states *s, const struct wakeup_fact *event)
{
	if (event->stage != WAKEUP_DONE || (event->cpu != event->target_cpu &&
					    event->cpu != UNKNOWN && event->target_cpu != UNKNOWN))
		return false;
	if (event->context != CONTEXT_THREAD)
		return true;

	struct bytes name = bytes_of(run_identify(s->run, event->current_tid).thread);

	return bytes_consume(&name, "migration/");
}

static struct wake attribute(const struct states *s, const struct wakeup_fact *event)
{
	enum event_context context = event->stage == WAKEUP_NEW ? CONTEXT_THREAD : event->context;

	if (may_be_handed_over(s, event))
		context = CONTEXT_UNKNOWN;
	if (context == CONTEXT_THREAD && event->current_tid > 0)
		return (struct wake){ event->ts_ns, WAKER_THREAD, event->current_tid };
	return (struct wake){ event->ts_ns,
			      context == CONTEXT_INTERRUPT ? WAKER_INTERRUPT : WAKER_UNKNOWN,
			      UNKNOWN };
}

/* An earlier thread with this id has ended unseen, so its last stretch has no known end. */
static struct roster_thread *replace(struct states *s, struct roster_thread *old, int64_t ts_ns,
				     struct error *err)
{
	int64_t tid = old->tid;

	if ((old->state != STATE_UNKNOWN && roster_doubt(&s->roster, old, ts_ns, err) < 0) ||
	    roster_retire(&s->roster, old, ts_ns, err) < 0)
		return NULL;
	return roster_obtain(&s->roster, tid, err);
}

static int on_wakeup(void *tracker, const struct wakeup_fact *event, struct error *err)
{
	struct states *s = tracker;
	int following = event->tid > 0 && is_wanted(s) ? follow(s, event->ts_ns, err) : 0;

	s->has_wakeups |= event->stage != WAKEUP_NEW;
	if (following <= 0)
		return following;

	struct roster_thread *thread = roster_obtain(&s->roster, event->tid, err);

	if (thread && event->stage == WAKEUP_NEW)
		thread = replace(s, thread, event->ts_ns, err);
	if (!thread)
		return -1;
	if (thread->state == STATE_RUNNABLE) {
		if (thread->cpu == UNKNOWN)
			thread->cpu = event->target_cpu;
		return 0;
	}

	struct wake wake = attribute(s, event);

	if (thread->state == STATE_RUNNING) {
		/* A CPU cannot be interrupted while it switches, so its own wake-up is in time. */
		if (event->stage == WAKEUP_BEGUN && event->cpu != thread->cpu)
			thread->early = wake;
		else
			thread->early.waker = WAKER_NONE;
		return 0;
	}
	/* A thread that wakes itself, or that an interrupt wakes where it runs, was not asleep. */
	if (thread->state == STATE_UNKNOWN && event->current_tid == event->tid)
		return 0;

	struct state_fact change = { .ts_ns = event->ts_ns,
				     .tid = event->tid,
				     .state = STATE_RUNNABLE,
				     .waker = wake.waker,
				     .waker_tid = wake.waker_tid,
				     .cpu = event->target_cpu };

	if (event->stage == WAKEUP_DONE && roster_is_asleep(thread))
		end_sleep(thread, &change);
	return roster_change(&s->roster, thread, &change, err);
}

static int take_gap(struct states *s, int64_t ts_ns, const struct record_gap *gap,
		    struct error *err)
{
	int64_t to_ns = gap->to_ns == UNKNOWN ? RECORD_MAX_NS : MAX(gap->to_ns, ts_ns);

	if (gap->lost == 0 ||
	    !(bytes_is(gap->source, GAP_SOURCE_TRACE) || bytes_is(gap->source, GAP_SOURCE_LOG) ||
	      bytes_is(gap->source, GAP_SOURCE_SWITCHES)))
		return 0;
	while (!s->has_switches && !LIST_EMPTY(&s->roster.known))
		if (roster_doubt(&s->roster, LIST_FIRST(&s->roster.known), ts_ns, err) < 0)
			return -1;
	if (forget_states(s, ts_ns, err) < 0)
		return -1;
	s->is_following = false;
	s->has_gaps |= to_ns > s->run->losses.window_from_ns &&
		       window_overlaps(&s->run->window, (struct span){ ts_ns, to_ns });
	s->gap_until_ns = MAX(s->gap_until_ns, to_ns);
	if (gap->cpu >= 0 && gap->cpu < MAX_CPUS) {
		s->running[gap->cpu] = 0;
	} else {
		memset(s->running, 0, s->cpu_end * sizeof(*s->running));
		s->blackout_until_ns = MAX(s->blackout_until_ns, to_ns);
	}
	return 0;
}

static int states_record(void *tracker, const struct record *record, struct error *err)
{
	struct states *s = tracker;

	if (record->type == RECORD_THREAD)
		s->roster.wants_totals = false;
	return record->type == RECORD_GAP ? take_gap(s, record->ts_ns, &record->gap, err) : 0;
}

/* Subscribers should not have to wait for the next switch to learn what runs after a gap. */
static int states_tick(void *tracker, int64_t now_ns, struct error *err)
{
	struct states *s = tracker;

	return s->has_switches && follow(s, now_ns, err) < 0 ? -1 : 0;
}

static int states_finish(void *tracker, struct error *err)
{
	struct states *s = tracker;
	struct run *run = s->run;

	/* Without switches, a woken thread would seem to have waited for ever. */
	if (!s->has_switches)
		return 0;
	if (forget_states(s, run->outcome.last_ns, err) < 0 ||
	    roster_put_totals(&s->roster, s->has_wakeups, err) < 0)
		return -1;
	if (s->roster.wants_totals && s->has_gaps &&
	    run_note(run, err, "threads",
		     "CPU times come from context switches, and leave out the gaps") < 0)
		return -1;
	if (s->roster.wants_totals && s->is_filtered &&
	    run_note(run, err, "threads",
		     "some context switches were not recorded, so CPU times may be too low") < 0)
		return -1;
	if (s->has_wakeups || !run_wants(run, TABLE_BIT(TABLE_THREAD_STATES)))
		return 0;
	return run_note(
		run, err, "threads",
		"there are no wake-ups, so each sleep includes the wait for a CPU after it");
}

static int states_init(void *tracker, struct run *run, struct error *err)
{
	struct states *s = tracker;

	s->run = s->roster.run = run;
	s->roster.wants_totals = run_wants(run, TABLE_BIT(TABLE_THREAD_TOTALS));
	if (SUBSCRIBE(&run->facts.switches, on_switch, s, err) < 0 ||
	    SUBSCRIBE(&run->facts.wakeups, on_wakeup, s, err) < 0)
		return -1;
	return 1;
}

static void states_deinit(void *tracker)
{
	struct states *s = tracker;

	roster_deinit(&s->roster);
}

const struct tracker_type states_tracker = {
	.size = sizeof(struct states),
	.init = states_init,
	.record = states_record,
	.tick = states_tick,
	.finish = states_finish,
	.deinit = states_deinit,
};
