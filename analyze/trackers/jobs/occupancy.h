/* Who executed on one engine, and when, for telling later jobs whom they waited for. */
#pragma once

#include "analyze/trackers/jobs/job.h"

/* A process, as one object that can be compared by address. */
struct owner {
	int64_t pid;
	const char *name;
};

struct execution {
	struct span span;
	int64_t run_ns;	    /* since when its job had been on the engine */
	int64_t earlier_ns; /* the length of its owner's executions before it */
};

/* All that one owner executed. It has at least one execution. */
struct holder {
	struct holder *newer, *older; /* by the end of the last execution */
	const struct owner *owner;
	ARRAY(struct execution) executions; /* in order, and apart */
};

/* Zeroed, it is empty. */
struct occupancy {
	struct holder *newest;
	struct map by_owner;
	size_t count;	      /* of executions */
	size_t kept_count;    /* that the last trimming left */
	int64_t forgotten_ns; /* before this, executions that a job may need were dropped; else 0 */
};

void occupancy_deinit(struct occupancy *o);
/* Spans come in order of their end. Nobody will ask about the time before @needed_from_ns. */
int occupancy_add(struct occupancy *o, const struct owner *owner, struct span span, int64_t run_ns,
		  int64_t needed_from_ns, struct error *err);

static inline int64_t holder_end_ns(const struct holder *holder)
{
	return holder->executions.items[holder->executions.count - 1].span.to_ns;
}

/* Visits those who executed after @from_ns, the latest first. */
#define occupancy_for_each(o, holder, from_ns)          \
	for (const struct holder *holder = (o)->newest; \
	     (holder) && holder_end_ns(holder) > (from_ns); (holder) = (holder)->older)

/* For how long @holder executed within @span. */
int64_t holder_time_ns(const struct holder *holder, struct span span);
/* The most time after @from_ns for which @holder had a job on the engine, executing or not. */
int64_t holder_presence_ns(const struct holder *holder, int64_t from_ns);
