/* The shares of intervals at a window's edges, and the jobs that have rows. */
#include "analyze/model/window.h"

/*
 * Bounds assume that all of an interval's work lay on one side of the edge, and in every run of a
 * comparison on the worse side. For a total that spans many intervals, that would make equal builds
 * inconclusive, although the error is mere noise between runs, which the tests allow for.
 */
#define MAX_UNBOUNDED_SHARE 0.25

void window_deinit(struct run_window *w)
{
	free(w->job_bits.items);
}

double window_share(const struct run_window *w, struct span interval)
{
	if (interval.from_ns < 0 || interval.from_ns >= interval.to_ns)
		return window_clamp(w, interval.to_ns) == interval.to_ns;
	return (double)window_part_ns(w, interval) / (double)(interval.to_ns - interval.from_ns);
}

double window_prorate(struct run_window *w, double amount, double share, struct edge_amounts *edges)
{
	if (share > 0 && share < 1 && amount > 0) {
		w->has_prorated = true;
		edges->inside += amount * share;
		edges->outside += amount * (1 - share);
	}
	return share > 0 ? amount * share : 0;
}

struct edge_amounts window_doubt(double total, struct edge_amounts edges)
{
	bool is_large = edges.inside + edges.outside > MAX_UNBOUNDED_SHARE * total;

	return is_large ? edges : (struct edge_amounts){ 0 };
}

int window_add_job(struct run_window *w, int64_t id, struct error *err)
{
	if (!window_is_set(w))
		return 0;
	while (w->job_bits.count <= (size_t)id / 8) {
		uint8_t *bits = ARRAY_PUSH(&w->job_bits, err);

		if (!bits)
			return -1;
		*bits = 0;
	}
	w->job_bits.items[id / 8] |= (uint8_t)(1U << id % 8);
	return 0;
}

bool window_has_job(const struct run_window *w, int64_t id)
{
	return !window_is_set(w) || (id >= 0 && (size_t)id / 8 < w->job_bits.count &&
				     w->job_bits.items[id / 8] >> id % 8 & 1);
}
