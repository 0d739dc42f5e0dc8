/* The stretches of a run in which trace events may be missing. Zeroed, there are none. */
#pragma once

#include "format/base/buffer.h"

struct span {
	int64_t from_ns;
	int64_t to_ns;
};

struct losses {
	int64_t window_from_ns;	   /* before this, not every CPU was recorded */
	ARRAY(struct span) spans;  /* in order, and apart */
	ARRAY(int64_t) earlier_ns; /* for each span, the length of all before it */
	int64_t damaged_until_ns;  /* end of the latest gap that lost samples too; 0 if none */
};

void losses_deinit(struct losses *l);
/* Gaps come in order of their start. @to_ns may be UNKNOWN, for the rest of the run. */
int losses_add(struct losses *l, int64_t from_ns, int64_t to_ns, bool damage, struct error *err);

/* The end of the last gap that begins at or before @ts_ns, or UNKNOWN. It may lie after @ts_ns. */
int64_t losses_last_end(const struct losses *l, int64_t ts_ns);

/* Whether a gap touches the time from @from_ns to @to_ns. */
static inline bool losses_touch(const struct losses *l, int64_t from_ns, int64_t to_ns)
{
	return l->spans.count && losses_last_end(l, to_ns) >= from_ns;
}

/* The same, counting the time before the window as a gap. */
static inline bool losses_possible(const struct losses *l, int64_t from_ns, int64_t to_ns)
{
	return from_ns < l->window_from_ns || losses_touch(l, from_ns, to_ns);
}

/* The time from the window's start to @last_ns that no gap touches. */
int64_t losses_window_ns(const struct losses *l, int64_t last_ns);
