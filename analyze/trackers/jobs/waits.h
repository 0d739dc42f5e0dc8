/* Who waits for a job: other jobs that depend on it, and threads that wait for its fence. */
#pragma once

#include "analyze/trackers/jobs/in_flight.h"

struct waits {
	struct run *run;
	struct in_flight *in_flight;
	struct map threads;    /* the wait that each is in */
	struct past_job *past; /* recent jobs that have left the store */
};

void waits_deinit(struct waits *w);
/* Takes the roles from ROLE_DEPENDENCY on. */
int waits_take(struct waits *w, const struct gpu_event *event, struct error *err);
/* Puts the dependencies of a job that is about to leave the store, and sets its dependency_ns. */
int waits_close_job(struct waits *w, struct job *job, struct error *err);
int waits_finish(struct waits *w, struct error *err);
