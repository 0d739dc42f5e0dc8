/*
 * A job's times are known only after it has ended, so edges arrive out of order. They wait
 * until the caller says that nothing earlier is to come. One that is late all the same is
 * applied when it comes, and leaves the open frame without a cause.
 */
#pragma once

#include "analyze/trackers/frames/edges.h"

struct blame {
	const char *name;
	int64_t ns;
};

struct open_frame {
	bool is_open;
	bool submitted;
	int64_t first_vblank; /* by the count in struct sweep */
	struct frame frame;
	int64_t unsubmitted_ns[PART_COUNT]; /* CPU parts, until a submission follows them */
	int64_t awake_waiting_ns; /* of their wait for a CPU, that since the thread last slept */
	int64_t sleep_ns;	  /* of the sleep that is under way */
	int64_t longest_sleep_ns, woke_ns; /* since the last submission, and its end */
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

	struct edge_list waiting;
	size_t kept_count; /* that the last batch left waiting */
	int64_t now_ns;
	bool has_sched;
	struct map processes;
	unsigned displays; /* a bit for each that has had a vblank */
	ARRAY(struct frame_process *) unshown[MAX_SERIES];
	int64_t vblanks[MAX_SERIES];
	int64_t last_vblank_ns[MAX_SERIES];
	int64_t paused_ns[MAX_SERIES];
	struct clock_reading clocks[64];
	size_t clock_count;
};

void sweep_deinit(struct sweep *s);

struct frame_process *sweep_obtain_process(struct sweep *s, struct identity who, struct error *err);
int sweep_add(struct sweep *s, int64_t ts_ns, struct edge edge, struct error *err);
/* Nothing before @ts_ns is to come. */
int sweep_advance(struct sweep *s, int64_t ts_ns, struct error *err);
int sweep_finish(struct sweep *s, struct error *err);
