/*
 * Frames pass through these steps, a file each:
 *
 *   frames.c    turns markers, vblanks, jobs and context switches into edges: moments at which
 *               something about a process changes
 *   holders.c   remembers for it who had each CPU
 *   sweep.c     gets the edges back in time order from the model, and splits each frame's time into
 * parts diagnosis.c at the end of the run, knows the budget and the usual frame, and puts the rows
 *
 * Names are interned, so they compare by address; NULL is unknown.
 */
#pragma once

#include "analyze/model/run.h"

/* Each display has a series of frames. Markers make the only one. */
#define MAX_SERIES 8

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

struct frame {
	int64_t pid;
	const char *process;
	unsigned series;
	bool suspect;	 /* events may be missing, and with them a boundary */
	bool unsure;	 /* a job's times are in doubt */
	bool has_sched;	 /* context switches were being recorded */
	int64_t vblanks; /* how many refresh periods it lasted; between vblanks only */
	int64_t start_ns;
	int64_t duration_ns;
	int64_t parts_ns[PART_COUNT];
	const char *culprits[BLAMED_PARTS];
	int64_t gpu_clock_hz;
};
