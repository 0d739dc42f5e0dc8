/*
 * A dialect says which fields of which events tell of a job. It is chosen by the fields that an
 * event has and never by kernel version, since vendor kernels mix eras. A new one is a file here
 * and a line in the table in dialect.c.
 */
#pragma once

#include "analyze/trackers/jobs/job.h"
#include "analyze/trackers/tracker.h"

enum slot {
	SLOT_CONTEXT,
	SLOT_SEQNO,
	SLOT_ADDRESS,
	SLOT_RING_JOB_ID,
	SLOT_RING_ADDRESS,
	/* The rest are text. */
	SLOT_TIMELINE,
	SLOT_DEVICE,
	SLOT_DRIVER,
	SLOT_COUNT,
};

/* Applies to an event of this name that has the fields. One that starts with '?' may be absent. */
struct dialect_rule {
	const char *event; /* NULL ends a dialect */
	enum job_role role;
	enum witness witness;
	const char *fields[SLOT_COUNT];
};

extern const struct dialect_rule amdgpu_dialect[];
extern const struct dialect_rule dma_fence_dialect[];
extern const struct dialect_rule scheduler_dialect[];

struct dialect_binding {
	const struct dialect_rule *rule;
	const struct event_field *fields[SLOT_COUNT];
};

enum dialect_match {
	DIALECT_UNRELATED,
	DIALECT_BOUND,
	DIALECT_LACKS_FIELDS, /* a job event, in a form that no dialect knows */
};

enum dialect_match dialect_bind(const struct event_format *format, struct dialect_binding *ret);
/* Returns 1, 0 for an event that is too short for its format, or -1. */
int dialect_read(const struct dialect_binding *binding, const struct event *event, struct run *run,
		 struct job_event *ret, struct error *err);
