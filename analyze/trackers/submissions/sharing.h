/* Who else was on a GPU, and when. Zeroed except for `run`, it knows of nobody. */
#pragma once

#include "analyze/model/run.h"

struct sharing {
	struct run *run;
	int64_t horizon_ns; /* what ended before this is no longer asked about */
	ARRAY(struct gpu_user *) users;
	struct map users_by_key;
	struct map totals;     /* of DRM clients' engines */
	struct map listings;   /* of processes, by device */
	struct map submitters; /* by pid */
	const char *gpu;       /* the latest that the kernel named */
	bool several_gpus;
	bool has_forgotten; /* evidence that could still have mattered, to stay within a limit */
};

struct company {
	const char *name; /* NULL if no other process is known to have been there */
	bool is_possible; /* one was there, or on a GPU that may be this one */
};

void sharing_deinit(struct sharing *s);

int sharing_see_job(struct sharing *s, const struct job_fact *job, struct error *err);
int sharing_see_present(struct sharing *s, const struct present_fact *present, struct error *err);
int sharing_see_sensor(struct sharing *s, const struct record *record, struct error *err);
/* Takes one that was timed, or that never will be. */
int sharing_see_submission(struct sharing *s, const struct submission_fact *submission,
			   struct error *err);
/* Takes one as it is first reported. */
int sharing_see_submitter(struct sharing *s, const struct submission_fact *submission,
			  struct error *err);

/* By the evidence so far. @submission is timed. */
struct company sharing_find(const struct sharing *s, const struct submission_fact *submission);
