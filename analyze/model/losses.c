/* A sorted set of the gaps in a trace. */
#include "analyze/model/losses.h"

#include "format/log/record.h"

#define MAX_SPANS (1 << 22)

void losses_deinit(struct losses *l)
{
	free(l->spans.items);
	free(l->earlier_ns.items);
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

	size_t count = l->earlier_ns.count = l->spans.count;
	int64_t *earlier_ns = ARRAY_PUSH(&l->earlier_ns, err);
	struct span *span = earlier_ns ? ARRAY_PUSH(&l->spans, err) : NULL;
	if (!span)
		return -1;
	*span = added;
	*earlier_ns = count ? earlier_ns[-1] + (span[-1].to_ns - span[-1].from_ns) : 0;
	return 0;
}

/* How many gaps begin at or before @ts_ns. */
static size_t count_begun(const struct losses *l, int64_t ts_ns)
{
	size_t low = 0, high = l->spans.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (l->spans.items[middle].from_ns <= ts_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int64_t losses_last_end(const struct losses *l, int64_t ts_ns)
{
	size_t count = count_begun(l, ts_ns);

	return count ? l->spans.items[count - 1].to_ns : UNKNOWN;
}

static int64_t lost_before(const struct losses *l, int64_t ts_ns)
{
	size_t count = count_begun(l, ts_ns);

	if (!count)
		return 0;

	const struct span *last = &l->spans.items[count - 1];
	return l->earlier_ns.items[count - 1] + (MIN(last->to_ns, ts_ns) - last->from_ns);
}

int64_t losses_window_ns(const struct losses *l, int64_t last_ns)
{
	if (last_ns <= l->window_from_ns)
		return 0;
	return last_ns - l->window_from_ns -
	       (lost_before(l, last_ns) - lost_before(l, l->window_from_ns));
}
