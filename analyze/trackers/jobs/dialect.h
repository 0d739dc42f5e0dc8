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
	SLOT_DRIVER_ID,
	SLOT_MEASURED_NS,
	SLOT_DEPENDENCY_CONTEXT,
	SLOT_DEPENDENCY_SEQNO,
	/* These mean what a rule's adjust() makes of them. */
	SLOT_CARD,
	SLOT_ENGINE_CLASS,
	SLOT_ENGINE,
	SLOT_COMPLETED,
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
	/*
	 * Optional. Completes @event from the numbers read. Returns 1, 0 to drop the event, or -1.
	 */
	int (*adjust)(const struct optional_id *numbers, struct run *run, struct job_event *event,
		      struct error *err);
};

extern const struct dialect_rule amdgpu_dialect[];
extern const struct dialect_rule dma_fence_dialect[];
extern const struct dialect_rule i915_dialect[];
extern const struct dialect_rule msm_dialect[];
extern const struct dialect_rule scheduler_dialect[];

/* For adjust(): the interned name of @prefix and @number, such as "ring0". */
const char *dialect_name(struct run *run, const char *prefix, uint64_t number, struct error *err);

struct dialect_binding {
	const struct dialect_rule *rule;
	const struct event_field *fields[SLOT_COUNT];
	unsigned number_slots; /* a bit for each slot that has a field, texts aside */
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
