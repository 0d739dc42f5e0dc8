/*
 * Perfetto writes an event in one of three forms:
 *
 *  - under a number that is fixed in its source, and so must be listed here;
 *  - as a generic event that spells out its own name and those of its fields; or
 *  - under a number from 65536 up, which a descriptor in the same bundle explains.
 */
#include "analyze/input/perfetto/events.h"

#include <stdio.h>

#include "analyze/input/text/formats.h"
#include "analyze/input/text/scan.h"
#include "format/gpu/catalogue.h"

#define SPELLED_OUT 327
#define FIRST_DESCRIBED 65536
#define MAX_NAME_SIZE 128

enum {
	DESCRIPTOR_NUMBER = 1,
	DESCRIPTOR_EVENT = 2,
	DESCRIPTOR_SYSTEM = 3
};
enum {
	EVENT_NAME = 1,
	EVENT_FIELD = 2
};
enum {
	DESCRIBED_NAME = 1,
	DESCRIBED_NUMBER = 3,
	DESCRIBED_TYPE = 5
};
enum {
	TYPE_INT64 = 3,
	TYPE_INT32 = 5
};
enum {
	SPELLED_NAME = 1,
	SPELLED_TEXT = 3,
	SPELLED_SIGNED = 4,
	SPELLED_UNSIGNED = 5
};

#define WAKE "comm -pid -prio -success -target_cpu"
#define JOB_BY_ADDRESS "*entity *fence -hw_job_count id job_count name"
#define JOB_BY_FENCE "name job_count -hw_job_count dev fence_context fence_seqno client_id"
#define DEPENDENCY "fence_context fence_seqno ctx seqno"
#define FENCE "context driver seqno timeline"

/* The fields are numbered from 1. A minus marks a signed one, and a star a pointer. */
static const struct numbered_event {
	uint32_t number;
	const char *system, *name, *fields;
} numbered_events[] = {
	{ 3, "ftrace", "print", "*ip buf" },
	{ 4, "sched", "sched_switch",
	  "prev_comm -prev_pid -prev_prio -prev_state next_comm -next_pid -next_prio" },
	{ 11, "power", "cpu_frequency", "state cpu_id" },
	{ 12, "power", "cpu_frequency_limits", "min_freq max_freq cpu_id" },
	{ 13, "power", "cpu_idle", "state cpu_id" },
	{ 17, "sched", "sched_wakeup", WAKE },
	{ 18, "sched", "sched_blocked_reason", "-pid *caller io_wait" },
	{ 20, "sched", "sched_waking", WAKE },
	{ 113, "power", "suspend_resume", "action -val start" },
	{ 114, "sched", "sched_wakeup_new", WAKE },
	{ 235, "task", "task_newtask", "-pid comm clone_flags -oom_score_adj" },
	{ 236, "task", "task_rename", "-pid oldcomm newcomm -oom_score_adj" },
	{ 237, "sched", "sched_process_exec", "filename -pid -old_pid" },
	{ 238, "sched", "sched_process_exit", "comm -pid -tgid -prio" },
	{ 239, "sched", "sched_process_fork", "parent_comm -parent_pid child_comm -child_pid" },
	{ 240, "sched", "sched_process_free", "comm -pid -prio" },
	{ 241, "sched", "sched_process_hang", "comm -pid" },
	{ 242, "sched", "sched_process_wait", "comm -pid -prio" },
	{ 316, "fence", "fence_init", FENCE },
	{ 319, "fence", "fence_signaled", FENCE },
	{ 409, "drm", "drm_vblank_event", "-crtc high_prec seq -time" },
	{ 410, "drm", "drm_vblank_event_delivered", "-crtc *file seq" },
	{ 411, "gpu_scheduler", "drm_sched_job", JOB_BY_ADDRESS },
	{ 412, "gpu_scheduler", "drm_run_job", JOB_BY_ADDRESS },
	{ 413, "gpu_scheduler", "drm_sched_process_job", "*fence" },
	{ 414, "dma_fence", "dma_fence_init", FENCE },
	{ 415, "dma_fence", "dma_fence_emit", FENCE },
	{ 416, "dma_fence", "dma_fence_signaled", FENCE },
	{ 417, "dma_fence", "dma_fence_wait_start", FENCE },
	{ 418, "dma_fence", "dma_fence_wait_end", FENCE },
	{ 591, "gpu_scheduler", "drm_sched_job_add_dep", DEPENDENCY },
	{ 592, "gpu_scheduler", "drm_sched_job_done", "fence_context fence_seqno" },
	{ 593, "gpu_scheduler", "drm_sched_job_queue", JOB_BY_FENCE },
	{ 594, "gpu_scheduler", "drm_sched_job_run", JOB_BY_FENCE },
	{ 595, "gpu_scheduler", "drm_sched_job_unschedulable", DEPENDENCY },
};

struct kind {
	struct bytes system, name;
	bool is_unnamed;
	size_t field_count;
	struct kind_field {
		uint64_t id;
		struct bytes name;
		enum text_field_kind kind; /* if the value is a number */
	} fields[TEXT_MAX_FIELDS];
	char text[]; /* what the names point into, unless they are constants */
};

void pftrace_kinds_deinit(struct pftrace_kinds *kinds)
{
	map_deinit(&kinds->by_number);
	map_deinit_free(&kinds->by_content);
}

/* Names go into the text of a format, where anything else would change its meaning. */
static bool is_name(struct bytes name)
{
	return name.size && name.size <= MAX_NAME_SIZE && scan_while(&name, scan_is_word).size &&
	       !name.size;
}

static struct kind *add_kind(struct pftrace_kinds *kinds, uint64_t key, size_t text_size,
			     struct error *err)
{
	if (kinds->by_content.count < TEXT_MAX_FORMATS)
		return map_obtain(&kinds->by_content, key, sizeof(struct kind) + text_size, err);
	error_set(err, "it has more than the limit of %d kinds of event; record fewer",
		  TEXT_MAX_FORMATS);
	return NULL;
}

static void read_descriptor(struct kind *kind, struct bytes descriptor)
{
	struct bytes event = wire_find(descriptor, DESCRIPTOR_EVENT).bytes;
	struct bytes system = wire_find(descriptor, DESCRIPTOR_SYSTEM).bytes;
	struct wire_field field;

	kind->system = system.size <= MAX_NAME_SIZE ? system : (struct bytes){ 0 };
	kind->name = wire_find(event, EVENT_NAME).bytes;
	wire_for_each(event, field) {
		struct bytes name = wire_find(field.bytes, DESCRIBED_NAME).bytes;
		uint64_t type = wire_find(field.bytes, DESCRIBED_TYPE).number;
		bool is_signed = type == TYPE_INT64 || type == TYPE_INT32;

		if (field.id == EVENT_FIELD && is_name(name) && kind->field_count < TEXT_MAX_FIELDS)
			kind->fields[kind->field_count++] = (struct kind_field){
				wire_find(field.bytes, DESCRIBED_NUMBER).number, name,
				is_signed ? TEXT_FIELD_SIGNED : TEXT_FIELD_UNSIGNED
			};
	}
}

int pftrace_kinds_describe(struct pftrace_kinds *kinds, struct bytes descriptor, struct error *err)
{
	uint64_t number = wire_find(descriptor, DESCRIPTOR_NUMBER).number;
	uint64_t key = hash_bytes(descriptor, 0);
	struct kind *kind = map_get(&kinds->by_content, key);

	if (number < FIRST_DESCRIBED)
		return 0;
	if (!kind) {
		kind = add_kind(kinds, key, descriptor.size, err);
		if (!kind)
			return -1;
		memcpy(kind->text, descriptor.data, descriptor.size);
		read_descriptor(kind, (struct bytes){ kind->text, descriptor.size });
	}
	return map_put(&kinds->by_number, number, kind, err);
}

static void read_numbered(struct kind *kind, const struct numbered_event *event)
{
	kind->system = bytes_of(event->system);
	kind->name = bytes_of(event->name);
	for (struct bytes rest = bytes_of(event->fields); rest.size;) {
		struct kind_field *field = &kind->fields[kind->field_count++];

		*field = (struct kind_field){ kind->field_count, bytes_split(&rest, ' '),
					      TEXT_FIELD_UNSIGNED };
		if (bytes_consume(&field->name, "-"))
			field->kind = TEXT_FIELD_SIGNED;
		else if (bytes_consume(&field->name, "*"))
			field->kind = TEXT_FIELD_POINTER;
	}
}

static const struct kind *obtain_kind(struct pftrace_kinds *kinds, uint64_t number,
				      struct error *err)
{
	const size_t name_size = sizeof("perfetto_18446744073709551615");
	struct kind *kind = map_get(&kinds->by_number, number);

	if (kind)
		return kind;
	kind = map_get(&kinds->by_content, number) ?: add_kind(kinds, number, name_size, err);
	if (!kind || map_put(&kinds->by_number, number, kind, err) < 0)
		return NULL;
	for (size_t i = 0; !kind->name.size && i < ARRAY_SIZE(numbered_events); i++)
		if (numbered_events[i].number == number)
			read_numbered(kind, &numbered_events[i]);
	if (!kind->name.size) {
		snprintf(kind->text, name_size, "perfetto_%llu", (unsigned long long)number);
		kind->name = bytes_of(kind->text);
		kind->is_unnamed = true;
	}
	return kind;
}

static void add_field(struct text_event *event, struct bytes name, enum text_field_kind kind,
		      const struct wire_field *value)
{
	if (event->field_count < TEXT_MAX_FIELDS)
		event->fields[event->field_count++] =
			(struct text_field){ name, value->is_bytes ? TEXT_FIELD_STRING : kind,
					     value->number, bytes_unpad(value->bytes) };
}

static void decode_spelled_out(struct bytes message, struct text_event *ret)
{
	struct wire_field field, value;

	ret->name = wire_find(message, EVENT_NAME).bytes;

	const struct text_form *known = gpu_catalogue_text_form(ret->name);

	ret->system = bytes_of(known ? known->system : NULL);
	wire_for_each(message, field) {
		struct bytes name = wire_find(field.bytes, SPELLED_NAME).bytes;

		if (field.id != EVENT_FIELD || !is_name(name))
			continue;
		wire_for_each(field.bytes, value) {
			if (value.id >= SPELLED_TEXT && value.id <= SPELLED_UNSIGNED)
				add_field(ret, name,
					  value.id == SPELLED_SIGNED ? TEXT_FIELD_SIGNED
								     : TEXT_FIELD_UNSIGNED,
					  &value);
		}
	}
}

static void decode_as(const struct kind *kind, struct bytes message, struct text_event *ret)
{
	struct wire_field value;

	ret->system = kind->system;
	ret->name = kind->name;
	wire_for_each(message, value) {
		for (size_t i = 0; i < kind->field_count; i++)
			if (kind->fields[i].id == value.id)
				add_field(ret, kind->fields[i].name, kind->fields[i].kind, &value);
	}
}

int pftrace_event_decode(struct pftrace_kinds *kinds, const struct wire_field *message,
			 struct text_event *ret, struct error *err)
{
	ret->field_count = 0;
	if (wire_check(message->bytes) != WIRE_WHOLE)
		return 0;
	if (message->id == SPELLED_OUT) {
		decode_spelled_out(message->bytes, ret);
		return is_name(ret->name);
	}

	const struct kind *kind = obtain_kind(kinds, message->id, err);

	if (!kind)
		return -1;
	if (message->id < FIRST_DESCRIBED)
		kinds->unnamed_count += kind->is_unnamed;
	else
		kinds->undescribed_count += kind->is_unnamed;
	decode_as(kind, message->bytes, ret);
	return is_name(ret->name);
}

const struct text_field *pftrace_event_field(const struct text_event *event, const char *name)
{
	for (size_t i = 0; i < event->field_count; i++)
		if (bytes_is(event->fields[i].name, name))
			return &event->fields[i];
	return NULL;
}
