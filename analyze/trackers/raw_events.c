/*
 * The tables of --events: every event with its fields, and the CPU slices between context switches.
 */
#include <inttypes.h>
#include <jansson.h>

#include "analyze/trackers/tracker.h"
#include "format/base/text.h"

struct slice {
	int64_t tid;
	int64_t start_ns;
};

struct raw_events {
	struct run *run;
	struct map running; /* of struct slice, by CPU */
	struct buffer text;
};

struct raw_fields {
	const char *system;
	const char *name;
	/* Only sched_switch has these. */
	const struct event_field *prev_tid;
	const struct event_field *prev_name;
	const struct event_field *next_tid;
};

static void *raw_create(struct run *run, struct error *err)
{
	struct raw_events *r = allocate(1, sizeof(*r), err);

	if (r)
		r->run = run;
	return r;
}

static void raw_destroy(void *tracker)
{
	struct raw_events *r = tracker;

	map_deinit_free(&r->running);
	buffer_deinit(&r->text);
	free(r);
}

static json_t *field_json(struct buffer *text, const struct event_field *field,
			  struct bytes payload)
{
	struct bytes data;
	uint64_t number;

	text->size = 0;
	if (field->kind == FIELD_INTEGER) {
		if (!event_field_integer(field, payload, &number))
			return json_null();
		if (!field->is_pointer && (field->is_signed || number <= INT64_MAX))
			return json_integer((json_int_t)number);
		buffer_printf(text, "0x%" PRIx64, number);
	} else if (!event_field_bytes(field, payload, &data)) {
		return json_null();
	} else if (field->kind == FIELD_OTHER) {
		for (size_t i = 0; i < data.size; i++)
			buffer_printf(text, "%02x", (uint8_t)data.data[i]);
	} else {
		text_append_utf8(text, data);
	}
	return json_string(buffer_string(text));
}

static int put_event(struct raw_events *r, const struct raw_fields *fields,
		     const struct event *event, struct error *err)
{
	json_auto_t *object = json_object();
	bool failed = !object;

	for (size_t i = 0; !failed && i < event->format->field_count; i++) {
		const struct event_field *field = &event->format->fields[i];

		if (strncmp(field->name, "common_", strlen("common_")) != 0)
			failed = json_object_set_new(object, field->name,
						     field_json(&r->text, field, event->payload)) <
				 0;
	}

	AUTO_FREE char *json = failed || r->text.failed ? NULL : json_dumps(object, JSON_COMPACT);
	if (!json)
		return error_no_memory(err);
	return ROW_PUT(r->run->sink, err, trace_events, .ts_ns = value_integer(event->ts_ns),
		       .cpu = value_known(event->cpu), .tid = value_known(event->tid),
		       .system = value_text(fields->system), .name = value_text(fields->name),
		       .fields = value_text(json));
}

/* A slice needs both its switches, with no loss between them. The idle task has none. */
static int put_slice(struct raw_events *r, const struct raw_fields *fields,
		     const struct event *event, struct error *err)
{
	struct slice *running =
		map_obtain(&r->running, (uint64_t)event->cpu, sizeof(*running), err);
	if (!running)
		return -1;

	struct slice ended = *running;
	*running = (struct slice){ event_id(event, fields->next_tid), event->ts_ns };
	if (ended.tid <= 0 || ended.tid != event_id(event, fields->prev_tid) ||
	    losses_touch(&r->run->losses, ended.start_ns, event->ts_ns))
		return 0;

	struct identity who = run_identify(r->run, ended.tid);
	struct bytes name;
	if (event_field_bytes(fields->prev_name, event->payload, &name) &&
	    run_intern_optional(r->run, name, &who.thread, err) < 0)
		return -1;
	return ROW_PUT(r->run->sink, err, cpu_slices, .cpu = value_known(event->cpu),
		       .start_ns = value_integer(ended.start_ns),
		       .duration_ns = value_known(elapsed(ended.start_ns, event->ts_ns)),
		       .pid = value_known(who.pid), .tid = value_integer(ended.tid),
		       .thread = value_text(who.thread));
}

static int on_event(void *tracker, const void *binding, const struct event *event,
		    struct error *err)
{
	struct raw_events *r = tracker;
	const struct raw_fields *fields = binding;

	if (r->run->sink->wanted & TABLE_BIT(TABLE_TRACE_EVENTS) &&
	    put_event(r, fields, event, err) < 0)
		return -1;
	return fields->next_tid ? put_slice(r, fields, event, err) : 0;
}

static int raw_bind(void *tracker, const struct event_format *format, struct binding *ret,
		    struct error *err)
{
	struct raw_events *r = tracker;
	struct raw_fields fields = { 0 };

	if (r->run->sink->wanted & TABLE_BIT(TABLE_CPU_SLICES) &&
	    strcmp(format->name, "sched_switch") == 0) {
		fields.prev_tid = event_format_integer(format, "prev_pid");
		fields.prev_name = event_format_text(format, "prev_comm");
		fields.next_tid = event_format_integer(format, "next_pid");
	}
	if (!fields.next_tid && !(r->run->sink->wanted & TABLE_BIT(TABLE_TRACE_EVENTS)))
		return 0;
	if (run_intern_optional(r->run, bytes_of(format->system), &fields.system, err) < 0 ||
	    run_intern_optional(r->run, bytes_of(format->name), &fields.name, err) < 0)
		return -1;
	return binding_set(ret, on_event, &fields, sizeof(fields), err);
}

const struct tracker_type raw_events_tracker = {
	.create = raw_create,
	.bind = raw_bind,
	.destroy = raw_destroy,
};
