/*
 * A job's times are known only after it has ended, so edges arrive out of order. They wait in a
 * heap until the caller says that nothing earlier is to come. One that is late all the same is
 * applied when it comes, and leaves the open frame without a cause.
 */
#pragma once

#include "analyze/heap.h"
#include "analyze/trackers/frames/frame.h"

enum edge_kind {
	EDGE_ENTER, /* a job enters a part; PART_QUEUE stands for its whole life */
	EDGE_LEAVE,
	EDGE_DOUBT,  /* a suspect job ends */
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
	const char *culprit;
	int64_t value; /* the vblank's series, or the clock in Hz */
};

struct blame {
	const char *name;
	int64_t ns;
};

struct open_frame {
	bool is_open;
	bool submitted;
	struct frame frame;
	int64_t unsubmitted_ns[PART_COUNT]; /* CPU parts, until a submission follows them */
	struct blame blames[BLAMED_PARTS][4];
};

struct frame_process {
	int64_t pid;
	const char *name;
	int64_t tid; /* whose states count */

	/* As of now_ns. */
	int64_t now_ns;
	int64_t jobs[JOB_PARTS];
	enum part thread_part;
	const char *culprits[BLAMED_PARTS];
	unsigned unshown; /* a bit for each display: a job has ended since its last vblank */
	struct open_frame *open[MAX_SERIES];
	unsigned series_end; /* above every one in use */
};

struct clock_reading {
	int64_t ts_ns;
	int64_t hz;
};

/* Zeroed but for the first three, it is ready. */
struct sweep {
	struct run *run;
	int (*put)(void *context, const struct frame *frame, struct error *err);
	void *context;

	struct heap heap;
	ARRAY(struct edge *) spare;
	uint64_t arrivals;
	int64_t now_ns;
	bool has_sched;
	struct map processes;
	unsigned displays; /* a bit for each that has had a vblank */
	ARRAY(struct frame_process *) unshown[MAX_SERIES];
	int64_t paused_ns[MAX_SERIES];
	struct clock_reading clocks[64];
	size_t clock_count;
};

void sweep_deinit(struct sweep *s);

struct frame_process *sweep_obtain_process(struct sweep *s, struct identity who, struct error *err);
int sweep_add(struct sweep *s, int64_t ts_ns, struct edge edge, struct error *err);
/* Applies the edges before @ts_ns. */
int sweep_advance(struct sweep *s, int64_t ts_ns, struct error *err);
