/* Joins job events into jobs. matcher.c explains how. */
#pragma once

#include "analyze/trackers/jobs/rings.h"

#define MATCHER_MAX_JOBS 500000 /* in flight at once */

struct matcher;

struct matcher *matcher_create(struct run *run, struct rings *rings, struct error *err);
void matcher_destroy(struct matcher *m);

int matcher_take(struct matcher *m, const struct job_event *event, struct error *err);

/*
 * The job that finished first among those to which nothing more can happen by @now_ns, or NULL.
 * With INT64_MAX, every finished job and then every unfinished one. Pass it to matcher_release().
 */
struct job *matcher_settled(struct matcher *m, int64_t now_ns);
void matcher_release(struct matcher *m, struct job *job);
