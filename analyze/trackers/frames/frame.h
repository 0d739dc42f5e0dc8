/*
 * Frames pass through these steps, a file each:
 *
 *   frames.c    turns markers, vblanks, jobs and context switches into edges: moments at which
 *               something about a process changes
 *   holders.c   remembers for it who had each CPU
 *   sweep.c     gets the edges back in time order from the model, and splits each frame's time
 *               into parts
 *   diagnosis.c at the end of the run, knows the budget and the usual frame, and puts the rows
 *   totals.c    sums frames up into metrics, with bounds for those in doubt
 *
 * Names are interned, so they compare by address; NULL is unknown.
 */
#pragma once

#include "analyze/model/run.h"

/* Each display has a series of frames. Markers make the only one. */
#define MAX_SERIES 32

/* Every moment of a frame is in exactly one: the first of these that is true of its process. */
enum part {
	PART_GPU,	     /* a job of its own is executing */
	PART_DEPENDENCY,     /* a job waits for one that it depends on */
	PART_GPU_CONTENTION, /* a job waits while another process executes */
	PART_QUEUE,	     /* a job is queued for some other reason */
	/* No job is under way, one is yet to be submitted, and its thread is: */
	PART_CPU_WAITING,
	PART_CPU_RUNNING,
	PART_CPU_ASLEEP,
	PART_CPU_UNKNOWN,
	PART_IDLE, /* the frame's work is done */
	PART_COUNT,
};

#define JOB_PARTS (PART_QUEUE + 1)
/* Only the parts before this can be someone else's fault. */
#define BLAMED_PARTS (PART_CPU_WAITING + 1)

enum cause {
	CAUSE_CPU,
	CAUSE_CPU_CONTENTION,
	CAUSE_GPU,
	CAUSE_GPU_CONTENTION,
	CAUSE_DEPENDENCY,
	CAUSE_UNKNOWN,
	CAUSE_COUNT,
};

/* As in the column `cause`. */
const char *frame_cause_name(enum cause cause);

struct frame_process;

struct frame {
	const struct frame_process *owner;
	int64_t pid;
	const char *process;
	unsigned series;
	bool suspect;	/* events may be missing, and with them a boundary */
	bool unsure;	/* a job's times are in doubt */
	bool is_pause;	/* between vblanks, it may be a time with nothing to draw, or several frames
			 */
	bool has_sched; /* context switches were being recorded */
	int64_t vblanks; /* how many refresh periods it lasted; between vblanks only */
	int64_t submissions;
	int64_t start_ns;
	int64_t duration_ns;
	int64_t parts_ns[PART_COUNT];
	/* Of those parts, the time that is in doubt because a job was on a shared engine. */
	int64_t doubtful_ns[JOB_PARTS];
	int64_t shared_ns; /* of PART_GPU, how much that part's culprit may have taken */
	const char *culprits[BLAMED_PARTS];
	int64_t gpu_clock_hz;
};
