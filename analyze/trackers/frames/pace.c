#include "analyze/trackers/frames/pace.h"

#include "analyze/model/run.h"

/* At hundreds of frames a second, half as long again is too little to see. */
#define MIN_EXCESS_NS (4 * NS_PER_MS)

struct pace pace_of(const struct pace_window *w)
{
	uint64_t count = MIN(w->added, PACE_FRAMES);

	return (struct pace){ w->sorted_ns[count / 2], w->sorted_ns[count * 3 / 4] };
}

int64_t pace_budget_ns(struct pace pace)
{
	return add_known(pace.median_ns, MAX(pace.median_ns / 2, MIN_EXCESS_NS - 1));
}

static int settle_until(struct pace_window *w, uint64_t end, pace_handler *settle, void *context,
			struct error *err)
{
	for (; w->settled < end; w->settled++)
		if (settle(context, w->ids[w->settled % PACE_FRAMES], pace_of(w), err) < 0)
			return -1;
	return 0;
}

int pace_add(struct pace_window *w, uint64_t id, int64_t duration_ns, pace_handler *settle,
	     void *context, struct error *err)
{
	size_t slot = w->added % PACE_FRAMES, at = MIN(w->added, PACE_FRAMES);
	size_t last = MIN(w->added, PACE_FRAMES - 1);
	int64_t *sorted = w->sorted_ns;

	/* The new duration takes the place of the oldest, and moves from there to its own. */
	if (at == PACE_FRAMES)
		for (at = 0; sorted[at] != w->durations_ns[slot];)
			at++;
	for (; at > 0 && sorted[at - 1] > duration_ns; at--)
		sorted[at] = sorted[at - 1];
	for (; at < last && sorted[at + 1] < duration_ns; at++)
		sorted[at] = sorted[at + 1];
	sorted[at] = w->durations_ns[slot] = duration_ns;
	w->ids[slot] = id;
	if (++w->added < PACE_FRAMES)
		return 0;
	return settle_until(w, w->added - PACE_FRAMES / 2, settle, context, err);
}

int pace_finish(struct pace_window *w, pace_handler *settle, void *context, struct error *err)
{
	return settle_until(w, w->added, settle, context, err);
}
