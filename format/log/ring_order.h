/*
 * Which GPU jobs were overtaken on their ring, for backlog.c. Such a job is not hanging, and a ring
 * where it happens often is not to be trusted. Zeroed, it has seen nothing.
 */
#pragma once

#include "format/base/buffer.h"
#include "format/base/map.h"
#include "format/gpu/event.h"

/* An info key: the names of the rings that were unordered before a time window, with commas. */
#define INFO_WINDOW_UNORDERED "window_unordered_rings"

/* Whether a ring is taken to be several queues. */
static inline bool ring_is_unordered(int64_t overtakes, int64_t jobs)
{
	return overtakes >= 3 && overtakes * 100 >= jobs;
}

/* A job's run or end. */
struct ring_step {
	uint64_t key; /* fence_key(), or the fence's address */
	bool by_address;
	int64_t ts_ns, tid;
	struct ordered_ring *ring; /* NULL for an end */
};

struct ring_order {
	struct map rings, by_job, hw_contexts;
	ARRAY(struct ring_step) steps;	   /* not yet replayed, and in no order */
	ARRAY(struct ring_step) overtaken; /* the runs that the latest advance found */
};

void ring_order_deinit(struct ring_order *o);
/* Takes a run or an end, with its time and thread. */
int ring_order_take(struct ring_order *o, const struct gpu_event *event,
		    const struct gpu_names *names, struct error *err);
/* Replays the steps before @now_ns. What was run up to @loss_ns may just have lost its end. */
int ring_order_advance(struct ring_order *o, int64_t now_ns, int64_t loss_ns, struct error *err);
/* Whether any ring is unordered. Appends their names to @ret unless it is NULL, with commas. */
bool ring_order_list_unordered(const struct ring_order *o, struct buffer *ret);
