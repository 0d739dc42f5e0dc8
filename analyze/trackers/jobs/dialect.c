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
		if (ret->fields[slot] && slot < SLOT_TIMELINE)
			ret->number_slots |= 1U << slot;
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

/* Reads the numbers that the event has, and leaves the other slots alone. */
static bool read_numbers(const struct dialect_binding *binding, struct bytes payload,
			 uint64_t ret[SLOT_TIMELINE])
{
	for (unsigned left = binding->number_slots; left; left &= left - 1) {
		int slot = __builtin_ctz(left);

		if (!event_field_integer(binding->fields[slot], payload, &ret[slot]))
			return false;
	}
	return true;
}

static inline struct optional_id id_in(const struct dialect_binding *binding,
				       const uint64_t *numbers, enum slot slot)
{
	bool known = binding->fields[slot];

	return (struct optional_id){ known ? numbers[slot] : 0, known };
}

static inline struct fence fence_in(const struct dialect_binding *binding, const uint64_t *numbers,
				    enum slot context_slot, enum slot seqno_slot)
{
	struct optional_id seqno = id_in(binding, numbers, seqno_slot);

	return (struct fence){ id_in(binding, numbers, context_slot).value, seqno.value,
			       seqno.known };
}

/* Text that the event does not have is empty. */
static inline bool read_text(const struct event_field *field, struct bytes payload,
			     struct bytes *ret)
{
	*ret = (struct bytes){ 0 };
	return !field || event_field_bytes(field, payload, ret);
}

static int adjust(const struct dialect_binding *binding, const uint64_t *numbers, struct run *run,
		  struct job_event *event, struct error *err)
{
	struct optional_id ids[SLOT_TIMELINE];

	for (enum slot slot = 0; slot < SLOT_TIMELINE; slot++)
		ids[slot] = id_in(binding, numbers, slot);
	return binding->rule->adjust(ids, run, event, err);
}

int dialect_read(const struct dialect_binding *binding, const struct event *event, struct run *run,
		 struct job_event *ret, struct error *err)
{
	uint64_t numbers[SLOT_TIMELINE];
	struct bytes timeline, device, driver;

	if (!read_numbers(binding, event->payload, numbers) ||
	    !read_text(binding->fields[SLOT_TIMELINE], event->payload, &timeline) ||
	    !read_text(binding->fields[SLOT_DEVICE], event->payload, &device) ||
	    !read_text(binding->fields[SLOT_DRIVER], event->payload, &driver))
		return 0;

	/* Member by member: an initializer zeroes the whole first, which is slow at this size. */
	ret->role = binding->rule->role;
	ret->witness = binding->rule->witness;
	ret->ts_ns = event->ts_ns;
	ret->cpu = event->cpu;
	ret->tid = event->tid;
	ret->fence = fence_in(binding, numbers, SLOT_CONTEXT, SLOT_SEQNO);
	ret->fence_owner = owner_of(driver);
	ret->address = id_in(binding, numbers, SLOT_ADDRESS);
	ret->ring_job_id = id_in(binding, numbers, SLOT_RING_JOB_ID);
	ret->driver_id = id_in(binding, numbers, SLOT_DRIVER_ID);
	ret->measured_ns = id_in(binding, numbers, SLOT_MEASURED_NS);
	ret->dependency =
		fence_in(binding, numbers, SLOT_DEPENDENCY_CONTEXT, SLOT_DEPENDENCY_SEQNO);
	ret->ring = (struct ring_clues){ .address = id_in(binding, numbers, SLOT_RING_ADDRESS) };
	ret->is_request = false;

	/* i915's fences are named after their context, and its requests after their engine. */
	if (bytes_is(driver, "i915"))
		timeline.size = 0;
	if (run_intern_optional(run, timeline, &ret->ring.timeline, err) < 0 ||
	    run_intern_optional(run, device, &ret->ring.device, err) < 0)
		return -1;
	return binding->rule->adjust ? adjust(binding, numbers, run, ret, err) : 1;
}

const char *dialect_name(struct run *run, const char *prefix, uint64_t number, struct error *err)
{
	char name[48];

	snprintf(name, sizeof(name), "%s%" PRIu64, prefix, number);
	return run_intern(run, bytes_of(name), err);
}
