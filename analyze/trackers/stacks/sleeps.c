/* The weights of blocked samples. */
#include "analyze/trackers/stacks/sleeps.h"

/* A sleep that begins further than this from a sample is another one. */
#define SAME_SWITCH_NS (2 * NS_PER_MS)
/* Each thread has one at most, so only a damaged log comes near this. */
#define MAX_WAITING (1 << 20)

struct waiting {
	struct named_sample sample;
	int64_t from_ns; /* UNKNOWN until the sleep begins */
};

void sleeps_deinit(struct sleeps *s)
{
	map_deinit_free(&s->waiting);
}

static int put(const struct sleeps *s, struct named_sample sample, int64_t weight_ns,
	       struct error *err)
{
	sample.fact.weight = weight_ns;
	return s->put(s->context, &sample, err);
}

int sleeps_take_sample(struct sleeps *s, const struct named_sample *sample, struct error *err)
{
	int64_t tid = sample->fact.tid;
	struct recent_sleep *slot = &s->recent[(uint64_t)tid % RECENT_SLEEPS];
	struct recent_sleep sleep = { tid, UNKNOWN, UNKNOWN };
	AUTO_FREE struct waiting *earlier = map_remove(&s->waiting, (uint64_t)tid);

	if (earlier && put(s, earlier->sample, UNKNOWN, err) < 0)
		return -1;
	if (tid > 0 && slot->tid == tid) {
		if (sample->fact.ts_ns - slot->from_ns <= SAME_SWITCH_NS)
			sleep = *slot;
		slot->tid = 0; /* so that no sleep is counted twice */
	}
	if (sleep.to_ns != UNKNOWN || tid <= 0 || s->waiting.count >= MAX_WAITING)
		return put(s, *sample, elapsed(sleep.from_ns, sleep.to_ns), err);

	struct waiting *waiting = map_obtain(&s->waiting, (uint64_t)tid, sizeof(*waiting), err);

	if (waiting)
		*waiting = (struct waiting){ *sample, sleep.from_ns };
	return waiting ? 0 : -1;
}

static void remember(struct sleeps *s, const struct state_fact *state, bool is_asleep)
{
	struct recent_sleep *slot = &s->recent[(uint64_t)state->tid % RECENT_SLEEPS];

	if (is_asleep)
		*slot = (struct recent_sleep){ state->tid, state->ts_ns, UNKNOWN };
	else if (slot->tid == state->tid && state->state != STATE_RUNNABLE)
		slot->tid = 0;
	else if (slot->tid == state->tid && slot->to_ns == UNKNOWN)
		slot->to_ns = state->ts_ns;
}

int sleeps_take_state(void *sleeps, const struct state_fact *state, struct error *err)
{
	struct sleeps *s = sleeps;
	bool is_asleep = state->state == STATE_SLEEPING || state->state == STATE_IO;
	struct waiting *w = s->waiting.count ? map_get(&s->waiting, (uint64_t)state->tid) : NULL;

	if (w && is_asleep && w->from_ns == UNKNOWN &&
	    state->ts_ns - w->sample.fact.ts_ns <= SAME_SWITCH_NS) {
		w->from_ns = state->ts_ns;
		return 0;
	}
	remember(s, state, is_asleep);
	if (!w)
		return 0;

	AUTO_FREE struct waiting *ended = map_remove(&s->waiting, (uint64_t)state->tid);
	bool woke = state->state == STATE_RUNNABLE || state->state == STATE_RUNNING;

	return put(s, ended->sample, woke ? elapsed(ended->from_ns, state->ts_ns) : UNKNOWN, err);
}

int sleeps_finish(struct sleeps *s, struct error *err)
{
	const struct waiting *w;

	map_for_each(&s->waiting, w)
		if (put(s, w->sample, UNKNOWN, err) < 0)
			return -1;
	return 0;
}
