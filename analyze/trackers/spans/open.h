/* The spans that have begun and not ended. Those with one key form a stack. */
#pragma once

#include <sys/queue.h>

#include "analyze/trackers/spans/tally.h"

struct open_span {
	TAILQ_ENTRY(open_span) by_age;
	struct open_span *outer, *inner; /* with the same key */
	uint64_t key;
	bool is_stacked; /* its depth comes from the others with its key */
	struct program_span span;
	char name[];
};

struct spans {
	struct run *run;
	struct span_tally tally;
	struct map open; /* the innermost span of each key */
	TAILQ_HEAD(, open_span) by_age;
	size_t open_size;
	int64_t given_up;
	bool limit_mattered;
	struct buffer name;
};

void spans_init(struct spans *s, struct run *run);
void spans_deinit(struct spans *s);

/* Fills in @ret as a span of which only the start is known. Its name lasts until the next call. */
int spans_describe(struct spans *s, int64_t tid, int64_t start_ns, struct bytes name,
		   struct program_span *ret, struct error *err);
/* Keeps a copy of @span. With @is_stacked, it gets its depth from the open spans of @key. */
int spans_begin(struct spans *s, uint64_t key, const struct program_span *span, bool is_stacked,
		struct error *err);
/* Takes out the innermost span of @key, for the caller to free. @ret is NULL if there is none. */
int spans_take(struct spans *s, uint64_t key, struct open_span **ret, struct error *err);
/* Puts @span's row, and counts it in the metrics. */
int spans_put(struct spans *s, const struct program_span *span, struct error *err);
/* Puts the spans that are still open, and the metrics. */
int spans_finish(struct spans *s, struct error *err);
