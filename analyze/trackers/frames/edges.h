/*
 * Edges: moments at which something about a process changes. They arrive out of order, and are
 * sorted in batches, at a third of the cost of a heap. Zeroed, a list is empty.
 */
#pragma once

#include "analyze/trackers/frames/frame.h"

enum edge_kind {
	EDGE_ENTER, /* a job enters a part; PART_QUEUE stands for its whole life */
	EDGE_LEAVE,
	EDGE_DOUBT,  /* a suspect job begins or ends */
	EDGE_THREAD, /* the process's thread is now in this part */
	EDGE_MARKER,
	EDGE_VBLANK,
	EDGE_VBLANK_AFTER_PAUSE, /* those before it were not all seen */
	EDGE_CLOCK,
};

struct edge {
	enum edge_kind kind;
	enum part part;
	struct frame_process *process; /* NULL for a vblank or a clock */
	union {
		const char *culprit;
		int64_t value; /* the vblank's series, or the clock in Hz */
	};
	int64_t ts_ns;
};

struct edge_list {
	struct edge *items;
	struct edge *scratch;
	size_t count;
	size_t capacity; /* of both */
};

void edge_list_deinit(struct edge_list *list);
int edge_list_grow(struct edge_list *list, struct error *err);
/* By time. Edges of one time keep their order. */
void edge_list_sort(struct edge_list *list);
void edge_list_drop_first(struct edge_list *list, size_t count);

static inline int edge_list_add(struct edge_list *list, struct edge edge, struct error *err)
{
	if (list->count == list->capacity && edge_list_grow(list, err) < 0)
		return -1;
	list->items[list->count++] = edge;
	return 0;
}
