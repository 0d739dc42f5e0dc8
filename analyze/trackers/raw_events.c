/* The table trace_events: every tracepoint, with its fields as JSON. */
#include <inttypes.h>
#include <jansson.h>

#include "analyze/trackers/tracker.h"
#include "format/base/text.h"

struct raw_events {
	struct run *run;
	struct buffer text;
};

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

static int on_event(void *tracker, const struct event_fact *event, struct error *err)
{
	struct raw_events *r = tracker;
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
		       .system = value_text(event->system), .name = value_text(event->name),
		       .fields = value_text(json));
}

static int raw_init(void *tracker, struct run *run, struct error *err)
{
	struct raw_events *r = tracker;

	if (!run_wants(run, TABLE_BIT(TABLE_TRACE_EVENTS)))
		return 0;
	r->run = run;
	return SUBSCRIBE(&run->facts.events, on_event, r, err) < 0 ? -1 : 1;
}

static void raw_deinit(void *tracker)
{
	struct raw_events *r = tracker;

	buffer_deinit(&r->text);
}

const struct tracker_type raw_events_tracker = {
	.size = sizeof(struct raw_events),
	.init = raw_init,
	.deinit = raw_deinit,
};
