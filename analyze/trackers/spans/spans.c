/*
 * The tracker of spans. Markers must be paired (markers.c). The hook pairs its own, and says
 * everything again at the end, so a gap never puts a span in doubt whose end was seen.
 */
#include "analyze/trackers/spans/markers.h"
#include "analyze/trackers/tracker.h"

/*
 * The kernel splits a thread's exact CPU time in the ratio of the timer ticks that found it in user
 * mode and in the kernel, over its whole life (cputime_adjust()). Within a tick or two, the split
 * therefore tells the thread's past and not the span's. This is two ticks at the slowest rate.
 */
#define MIN_SPLIT_NS (20 * NS_PER_MS)

static const char *const kinds[] = {
	[SPAN_USER] = "user",
	[SPAN_COMPILE] = "compile",
	[SPAN_ALLOCATE] = "allocate",
	[SPAN_WAIT_GPU] = "wait_gpu",
	[SPAN_WAIT_DISPLAY] = "wait_display",
};

static uint64_t key_of(const struct span_fact *fact)
{
	const int64_t parts[] = { fact->tid, fact->start_ns, fact->depth, fact->kind };

	return hash_bytes((struct bytes){ (const char *)parts, sizeof(parts) }, 0);
}

static int on_span(void *tracker, const struct span_fact *fact, struct error *err)
{
	struct spans *s = tracker;
	AUTO_FREE struct open_span *begun = NULL;
	struct program_span span;

	if (spans_describe(s, fact->tid, fact->start_ns, fact->name, &span, err) < 0)
		return -1;
	span.kind = (size_t)fact->kind < ARRAY_SIZE(kinds) ? kinds[fact->kind] : NULL;
	span.depth = fact->depth;
	span.measures_cpu = fact->kind == SPAN_USER || fact->kind == SPAN_COMPILE;
	span.only_if_slow = !span.measures_cpu;
	if (fact->duration_ns == UNKNOWN)
		return spans_begin(s, key_of(fact), &span, false, err);
	if ((!span.only_if_slow || map_get(&s->open, key_of(fact))) &&
	    spans_take(s, key_of(fact), &begun, err) < 0)
		return -1;
	span.duration_ns = fact->duration_ns;
	span.cpu_ns = fact->cpu_ns;
	if (fact->cpu_ns >= MIN_SPLIT_NS) {
		/* They are read just after the clock, and so can be a microsecond over. */
		span.user_ns = MIN(fact->user_ns, fact->cpu_ns);
		span.system_ns = MIN(fact->system_ns, fact->cpu_ns - MAX(span.user_ns, 0));
	}
	return spans_put(s, &span, err);
}

static int on_marker(void *tracker, const struct marker_fact *marker, struct error *err)
{
	return spans_take_marker(tracker, marker, err);
}

static int init(void *tracker, struct run *run, struct error *err)
{
	spans_init(tracker, run);
	if (!run_wants(run, TABLE_BIT(TABLE_SPANS) | TABLE_BIT(TABLE_METRICS)))
		return 0;
	if (SUBSCRIBE(&run->facts.spans, on_span, tracker, err) < 0)
		return -1;
	return SUBSCRIBE(&run->facts.markers, on_marker, tracker, err) < 0 ? -1 : 1;
}

static int finish(void *tracker, struct error *err)
{
	return spans_finish(tracker, err);
}

static void deinit(void *tracker)
{
	spans_deinit(tracker);
}

const struct tracker_type spans_tracker = {
	.size = sizeof(struct spans),
	.init = init,
	.finish = finish,
	.deinit = deinit,
};
