/*
 * Each owner's executions carry a running total, so its time within any span is the difference of
 * two lookups, however many jobs lie between. Executions are kept for as long as a job that began
 * before them is in flight, up to a limit.
 */
#include "analyze/trackers/jobs/occupancy.h"

#define MIN_TRIMMED 256
#define MAX_KEPT 65536
/* Before this many executions, a holder is taken to have been on the engine all the time. */
#define MAX_PRESENCE_STEPS 1024

static void holder_destroy(struct holder *holder)
{
	free(holder->executions.items);
	free(holder);
}

void occupancy_deinit(struct occupancy *o)
{
	struct holder *holder;

	map_for_each(&o->by_owner, holder)
		holder_destroy(holder);
	map_deinit(&o->by_owner);
}

/* How many of @holder's executions had ended by @ts_ns. Most questions are about the last few. */
static size_t count_ended(const struct holder *holder, int64_t ts_ns)
{
	const struct execution *items = holder->executions.items;
	size_t high = holder->executions.count, step = 1;

	for (; step <= high && items[high - step].span.to_ns > ts_ns; step *= 2)
		high -= step;

	size_t low = step <= high ? high - step + 1 : 0;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (items[middle].span.to_ns <= ts_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static int64_t total_until(const struct holder *holder, int64_t ts_ns)
{
	size_t at = MIN(count_ended(holder, ts_ns), holder->executions.count - 1);
	const struct execution *e = &holder->executions.items[at];

	return e->earlier_ns + MAX(MIN(ts_ns, e->span.to_ns) - e->span.from_ns, 0);
}

int64_t holder_time_ns(const struct holder *holder, struct span span)
{
	if (span.to_ns <= span.from_ns)
		return 0;
	return total_until(holder, span.to_ns) - total_until(holder, span.from_ns);
}

int64_t holder_presence_ns(const struct holder *holder, int64_t from_ns)
{
	size_t count = holder->executions.count;
	int64_t total_ns = 0, counted_from_ns = INT64_MAX;

	for (size_t steps = 1; steps <= count; steps++) {
		const struct execution *e = &holder->executions.items[count - steps];
		int64_t end_ns = MIN(e->span.to_ns, counted_from_ns);
		int64_t begin_ns = steps > MAX_PRESENCE_STEPS ? from_ns : MAX(e->run_ns, from_ns);

		if (end_ns <= from_ns)
			break;
		total_ns += MAX(end_ns - begin_ns, 0);
		counted_from_ns = MIN(counted_from_ns, begin_ns);
	}
	return total_ns;
}

static void unlink_holder(struct occupancy *o, struct holder *holder)
{
	if (holder->older)
		holder->older->newer = holder->newer;
	if (holder->newer)
		holder->newer->older = holder->older;
	else if (o->newest == holder)
		o->newest = holder->older;
	holder->newer = holder->older = NULL;
}

static void drop_until(struct occupancy *o, int64_t ts_ns)
{
	for (struct holder *holder = o->newest, *older; holder; holder = older) {
		size_t dropped = count_ended(holder, ts_ns);

		older = holder->older;
		o->count -= dropped;
		holder->executions.count -= dropped;
		memmove(holder->executions.items, holder->executions.items + dropped,
			holder->executions.count * sizeof(struct execution));
		if (holder->executions.count)
			continue;
		unlink_holder(o, holder);
		map_remove(&o->by_owner, (uintptr_t)holder->owner);
		holder_destroy(holder);
	}
}

static void trim(struct occupancy *o, int64_t needed_from_ns, int64_t now_ns)
{
	int64_t until_ns = MAX(MIN(needed_from_ns, now_ns), o->forgotten_ns);

	drop_until(o, until_ns);
	while (o->count > MAX_KEPT && until_ns < now_ns) {
		until_ns += (now_ns - until_ns) / 8 + 1;
		o->forgotten_ns = until_ns;
		drop_until(o, until_ns);
	}
	o->kept_count = o->count;
}

static int append(struct occupancy *o, struct holder *holder, struct span span, int64_t run_ns,
		  struct error *err)
{
	int64_t earlier_ns = 0;

	if (holder->executions.count) {
		struct execution *last = &holder->executions.items[holder->executions.count - 1];

		if (span.from_ns <= last->span.to_ns) {
			last->span.to_ns = MAX(last->span.to_ns, span.to_ns);
			last->run_ns = MIN(last->run_ns, run_ns);
			return 0;
		}
		earlier_ns = last->earlier_ns + (last->span.to_ns - last->span.from_ns);
	}

	struct execution *added = ARRAY_PUSH(&holder->executions, err);
	if (!added)
		return -1;
	*added = (struct execution){ span, run_ns, earlier_ns };
	o->count++;
	return 0;
}

int occupancy_add(struct occupancy *o, const struct owner *owner, struct span span, int64_t run_ns,
		  int64_t needed_from_ns, struct error *err)
{
	if (o->count >= MAX(2 * o->kept_count, MIN_TRIMMED))
		trim(o, needed_from_ns, span.to_ns);
	if (o->newest && o->newest->owner == owner)
		return append(o, o->newest, span, run_ns, err);

	struct holder *holder = map_obtain(&o->by_owner, (uintptr_t)owner, sizeof(*holder), err);
	if (!holder || append(o, holder, span, run_ns, err) < 0)
		return -1;
	unlink_holder(o, holder);
	holder->owner = owner;
	holder->older = o->newest;
	if (o->newest)
		o->newest->newer = holder;
	o->newest = holder;
	return 0;
}
