/* The parts of a job's time, and how sure each of them is. */
#pragma once

#include "analyze/trackers/jobs/job.h"

enum stage {
	STAGE_SW_QUEUE,
	STAGE_HW_QUEUE,
	STAGE_EXEC,
	STAGE_LATENCY,
	STAGE_COUNT,
};

/* Each member may be UNKNOWN. */
struct stage_time {
	int64_t value_ns; /* as measured or estimated, for the job's row */
	/* For metrics: the least and the most that it can be. UNKNOWN if it does not count. */
	int64_t low_ns, high_ns;
	bool is_sure;
};

struct stages {
	struct stage_time times[STAGE_COUNT];
	bool counts;	  /* the job began in the window, executed and ended */
	struct span held; /* when it may have been executing; empty if it never was */
};

/* For a job that timing.c has taken. @last_ns is the end of the run so far. */
void stages_of(const struct job *job, const struct losses *losses, int64_t last_ns,
	       struct stages *ret);
