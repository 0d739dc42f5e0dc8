/* A sorted set of the gaps in a trace. */
#include "analyze/model/losses.h"

#include "format/log/record.h"

#define MAX_SPANS (1 << 22)

void losses_deinit(struct losses *l)
{
	free(l->spans.items);
}

int losses_add(struct losses *l, int64_t from_ns, int64_t to_ns, bool damage, struct error *err)
{
	struct span added = { from_ns, to_ns == UNKNOWN ? RECORD_MAX_NS : MAX(to_ns, from_ns) };

	if (damage)
		l->damaged_until_ns = MAX(l->damaged_until_ns, added.to_ns);
	/* What was overwritten before the window began is no hole in the window. */
	if (added.to_ns <= l->window_from_ns)
		return 0;
	while (l->spans.count && l->spans.items[l->spans.count - 1].to_ns >= added.from_ns) {
		struct span last = l->spans.items[--l->spans.count];

		added = (struct span){ MIN(last.from_ns, added.from_ns),
				       MAX(last.to_ns, added.to_ns) };
	}
	if (l->spans.count == MAX_SPANS)
		return error_set(
			err, "it has more than the limit of %d gaps; record with a larger buffer",
			MAX_SPANS);

	struct span *span = ARRAY_PUSH(&l->spans, err);
	if (!span)
		return -1;
	*span = added;
	return 0;
}

int64_t losses_last_end(const struct losses *l, int64_t ts_ns)
{
	size_t low = 0, high = l->spans.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (l->spans.items[middle].from_ns <= ts_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? l->spans.items[low - 1].to_ns : UNKNOWN;
}

int64_t losses_window_ns(const struct losses *l, int64_t last_ns)
{
	int64_t window_ns = MAX(last_ns - l->window_from_ns, 0);

	for (size_t i = 0; i < l->spans.count; i++) {
		const struct span *span = &l->spans.items[i];

		window_ns -=
			MAX(MIN(span->to_ns, last_ns) - MAX(span->from_ns, l->window_from_ns), 0);
	}
	return window_ns;
}
