/* Binds event formats to dialect rules, and reads events through them. */
#include "analyze/trackers/jobs/dialect.h"

#include <inttypes.h>
#include <stdio.h>

static const struct dialect_rule *const dialects[] = {
	amdgpu_dialect, dma_fence_dialect, i915_dialect, msm_dialect, scheduler_dialect,
};

static bool bind_rule(const struct dialect_rule *rule, const struct event_format *format,
		      struct dialect_binding *ret)
{
	*ret = (struct dialect_binding){ .rule = rule };
	for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
		const char *name = rule->fields[slot];

		if (!name)
			continue;

		bool optional = name[0] == '?';
		ret->fields[slot] = slot >= SLOT_TIMELINE
					    ? event_format_text(format, name + optional)
					    : event_format_integer(format, name + optional);
		if (!ret->fields[slot] && !optional)
			return false;
	}
	return true;
}

enum dialect_match dialect_bind(const struct event_format *format, struct dialect_binding *ret)
{
	enum dialect_match match = DIALECT_UNRELATED;

	for (size_t i = 0; i < ARRAY_SIZE(dialects); i++) {
		for (const struct dialect_rule *rule = dialects[i]; rule->event; rule++) {
			if (strcmp(rule->event, format->name) != 0)
				continue;
			if (bind_rule(rule, format, ret))
				return DIALECT_BOUND;
			match = DIALECT_LACKS_FIELDS;
		}
	}
	return match;
}

static enum fence_owner owner_of(struct bytes driver)
{
	if (bytes_is(driver, "drm_sched") || bytes_is(driver, "amd_sched"))
		return FENCE_OF_SCHEDULER;
	return bytes_is(driver, "amdgpu") ? FENCE_OF_RING : FENCE_OF_OTHER;
}

int dialect_read(const struct dialect_binding *binding, const struct event *event, struct run *run,
		 struct job_event *ret, struct error *err)
{
	struct optional_id ids[SLOT_TIMELINE] = { 0 };
	struct bytes texts[SLOT_COUNT] = { 0 };

	for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
		const struct event_field *field = binding->fields[slot];

		if (!field)
			continue;
		if (slot >= SLOT_TIMELINE
			    ? !event_field_bytes(field, event->payload, &texts[slot])
			    : !event_field_integer(field, event->payload, &ids[slot].value))
			return 0;
		if (slot < SLOT_TIMELINE)
			ids[slot].known = true;
	}
	*ret = (struct job_event){
		.role = binding->rule->role,
		.witness = binding->rule->witness,
		.ts_ns = event->ts_ns,
		.cpu = event->cpu,
		.tid = event->tid,
		.fence = { ids[SLOT_CONTEXT].value, ids[SLOT_SEQNO].value, ids[SLOT_SEQNO].known },
		.fence_owner = owner_of(texts[SLOT_DRIVER]),
		.address = ids[SLOT_ADDRESS],
		.ring_job_id = ids[SLOT_RING_JOB_ID],
		.driver_id = ids[SLOT_DRIVER_ID],
		.measured_ns = ids[SLOT_MEASURED_NS],
		.dependency = { ids[SLOT_DEPENDENCY_CONTEXT].value,
				ids[SLOT_DEPENDENCY_SEQNO].value,
				ids[SLOT_DEPENDENCY_SEQNO].known },
		.ring.address = ids[SLOT_RING_ADDRESS],
	};
	/* i915's fences are named after their context, and its requests after their engine. */
	if (bytes_is(texts[SLOT_DRIVER], "i915"))
		texts[SLOT_TIMELINE].size = 0;
	if (run_intern_optional(run, texts[SLOT_TIMELINE], &ret->ring.timeline, err) < 0 ||
	    run_intern_optional(run, texts[SLOT_DEVICE], &ret->ring.device, err) < 0)
		return -1;
	return binding->rule->adjust ? binding->rule->adjust(ids, run, ret, err) : 1;
}

const char *dialect_name(struct run *run, const char *prefix, uint64_t number, struct error *err)
{
	char name[48];

	snprintf(name, sizeof(name), "%s%" PRIu64, prefix, number);
	return run_intern(run, bytes_of(name), err);
}
