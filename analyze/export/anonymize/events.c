#include "analyze/export/anonymize/events.h"

#include "analyze/export/anonymize/vocabulary.h"
#include "analyze/input/text/formats.h"
#include "format/gpu/catalogue.h"

#define DROPPED_SYSTEM "dropped"
#define COMMON_SIZE 8 /* of the fields that every new payload begins with */
#define MAX_LISTED 5

enum treatment {
	TREAT_REMOVE,
	TREAT_NUMBER,
	TREAT_ADDRESS,
	TREAT_TASK,
	TREAT_GPU_NAME,
	TREAT_STATE, /* a thread's state, as letters */
	TREAT_MARKER,
};

struct treated_field {
	const struct event_field *field;
	enum treatment treatment;
};

/* What becomes of the events of one format. */
struct plan {
	struct event_format *original;
	const struct event_field *tid, *flags;
	const struct text_format *format; /* NULL until it has been written */
	bool is_known;
	int64_t dropped;
	ARRAY(struct treated_field) fields;
};

struct event_filter {
	struct stand_ins *names;
	struct marker_filter *markers;
	struct log_writer *writer;
	struct map plans; /* by the id of the original format */
	struct text_formats formats;
	struct buffer payload;
	int64_t dropped;
};

struct event_filter *event_filter_create(struct marker_filter *markers, struct log_writer *writer,
					 struct error *err)
{
	struct event_filter *f = allocate(1, sizeof(*f), err);

	if (f)
		*f = (struct event_filter){ markers->names, markers, .writer = writer };
	return f;
}

void event_filter_destroy(struct event_filter *f)
{
	struct plan *plan;

	if (!f)
		return;
	map_for_each(&f->plans, plan) {
		event_format_destroy(plan->original);
		free(plan->fields.items);
	}
	map_deinit_free(&f->plans);
	text_formats_deinit(&f->formats);
	buffer_deinit(&f->payload);
	free(f);
}

/* The fields that a GPU's rule reads come first, so a new driver needs nothing here. */
static enum treatment choose_treatment(const struct event_field *field,
				       const struct gpu_binding *gpu)
{
	struct bytes name = bytes_of(field->name);

	for (enum gpu_slot slot = 0; gpu->rule && slot < SLOT_COUNT; slot++) {
		if (gpu->fields[slot] != field)
			continue;
		if (slot == SLOT_ADDRESS || slot == SLOT_RING_ADDRESS)
			return TREAT_ADDRESS;
		return slot >= SLOT_TIMELINE ? TREAT_GPU_NAME : TREAT_NUMBER;
	}
	if (field->kind == FIELD_OTHER)
		return TREAT_REMOVE;
	if (field->kind == FIELD_INTEGER) {
		if (vocabulary_has("fence entity sched_job file", name))
			return TREAT_ADDRESS;
		return vocabulary_has_number(name) ? TREAT_NUMBER : TREAT_REMOVE;
	}
	if (vocabulary_has("comm prev_comm next_comm parent_comm child_comm oldcomm newcomm", name))
		return TREAT_TASK;
	if (vocabulary_has("driver timeline", name))
		return TREAT_GPU_NAME;
	return bytes_is(name, "prev_state") ? TREAT_STATE : TREAT_REMOVE;
}

static enum text_field_kind kind_of(struct treated_field treated)
{
	if (treated.field->kind != FIELD_INTEGER)
		return TEXT_FIELD_STRING;
	if (treated.treatment == TREAT_ADDRESS)
		return TEXT_FIELD_POINTER;
	return treated.field->is_signed ? TEXT_FIELD_SIGNED : TEXT_FIELD_UNSIGNED;
}

static int write_format(struct event_filter *f, struct plan *plan, struct error *err)
{
	struct text_event event = { bytes_of(plan->original->system),
				    bytes_of(plan->original->name), plan->flags ? 0 : UNKNOWN,
				    .field_count = plan->fields.count };
	size_t known_count = f->formats.list.count;

	if (!plan->is_known && !stand_ins_keep(f->names, event.name)) {
		event.system = bytes_of(DROPPED_SYSTEM);
		event.name = stand_in_name(f->names, NAME_EVENT, event.name);
	} else if (!vocabulary_has_system(event.system)) {
		event.system = stand_in_name(f->names, NAME_SYSTEM, event.system);
	}
	for (size_t i = 0; i < event.field_count; i++)
		event.fields[i] = (struct text_field){ bytes_of(plan->fields.items[i].field->name),
						       .kind = kind_of(plan->fields.items[i]) };
	plan->format = text_formats_obtain(&f->formats, &event, err);
	if (!plan->format || f->formats.list.count == known_count)
		return plan->format ? 0 : -1;

	const struct record record = {
		RECORD_FORMAT, .format = { event.system, buffer_bytes(&plan->format->text) }
	};

	return log_writer_put(f->writer, &record, err);
}

static int plan_fields(struct plan *plan, struct error *err)
{
	const struct event_format *format = plan->original;
	/* A marker keeps no other field. */
	const struct event_field *marker =
		strcmp(format->name, "print") == 0 ? event_format_text(format, "buf") : NULL;
	struct gpu_binding gpu;

	if (!gpu_binding_init(&gpu, format))
		gpu.rule = NULL;
	for (size_t i = 0; i < format->field_count && plan->fields.count < TEXT_MAX_FIELDS; i++) {
		const struct event_field *field = &format->fields[i];
		enum treatment treatment = !marker	     ? choose_treatment(field, &gpu)
					   : field == marker ? TREAT_MARKER
							     : TREAT_REMOVE;

		if (treatment == TREAT_REMOVE)
			continue;

		struct treated_field *slot = ARRAY_PUSH(&plan->fields, err);

		if (!slot)
			return -1;
		*slot = (struct treated_field){ field, treatment };
	}
	return 0;
}

/* As in the analyzer, a format that cannot be parsed is ignored, and so is a second for one id. */
int event_filter_define(struct event_filter *f, const struct record_layout *layout,
			const struct record_format *format, struct error *err)
{
	struct error ignored;
	struct event_format *original = event_format_create(format, layout, &ignored);

	if (!original)
		return 0;

	struct plan *plan = map_obtain(&f->plans, original->id, sizeof(*plan), err);

	if (!plan || plan->original) {
		event_format_destroy(original);
		return plan ? 0 : -1;
	}
	*plan = (struct plan){
		original,
		event_format_integer(original, "common_pid"),
		event_format_integer(original, "common_flags"),
		.is_known = vocabulary_has_event(bytes_of(original->name)),
	};
	if (!plan->is_known)
		return 0;
	/* A known format counts even without events: it says that they would have been seen. */
	return plan_fields(plan, err) < 0 ? -1 : write_format(f, plan, err);
}

static struct bytes treat_gpu_name(struct event_filter *f, struct bytes name)
{
	return vocabulary_has_gpu_name(name) ? name : stand_in_name(f->names, NAME_TIMELINE, name);
}

/* The kernel's letters, as in "D|K" or "R+". Any other text is read as a sleeping thread. */
static struct bytes treat_state(struct bytes state)
{
	size_t size = 0;

	while (size < MIN(state.size, 8) && strchr("RSDTtXZxKWPNI|+", state.data[size]))
		size++;
	return (struct bytes){ state.data, size };
}

/* False if the field lies outside @payload. A marker's text is left for the caller. */
static bool treat_field(struct event_filter *f, struct treated_field treated, struct bytes payload,
			struct text_field *ret)
{
	*ret = (struct text_field){ .kind = kind_of(treated) };
	if (ret->kind == TEXT_FIELD_STRING
		    ? !event_field_bytes(treated.field, payload, &ret->string)
		    : !event_field_integer(treated.field, payload, &ret->number))
		return false;
	switch (treated.treatment) {
	case TREAT_NUMBER:
		if (!treated.field->is_signed)
			ret->number = stand_in_if_address(f->names, ret->number);
		break;
	case TREAT_ADDRESS:
		ret->number = stand_in_address(f->names, ret->number);
		break;
	case TREAT_TASK:
		ret->string = stand_in_name(f->names, NAME_TASK, ret->string);
		break;
	case TREAT_GPU_NAME:
		ret->string = treat_gpu_name(f, ret->string);
		break;
	case TREAT_STATE:
		ret->string = treat_state(ret->string);
		break;
	case TREAT_MARKER:
	case TREAT_REMOVE:
		break;
	}
	return true;
}

static int64_t read_common(const struct event_field *field, struct bytes payload)
{
	uint64_t value;

	return event_field_integer(field, payload, &value) ? (int64_t)value : UNKNOWN;
}

static int put_event(struct event_filter *f, const struct plan *plan,
		     const struct text_event *event, int64_t tid, struct payload_sink sink,
		     struct error *err)
{
	text_format_encode(plan->format, event, tid, &f->payload);
	return buffer_check(&f->payload, err) < 0
		       ? -1
		       : sink.put(sink.context, buffer_bytes(&f->payload), err);
}

static int put_markers(struct event_filter *f, const struct plan *plan, struct text_event *event,
		       int64_t tid, struct payload_sink sink, struct error *err)
{
	struct bytes text = event->fields[0].string, texts[MAX_MARKER_TEXTS];

	text.size -= text.size && text.data[text.size - 1] == '\n';

	int count = marker_filter_apply(f->markers, text, texts, err);

	for (int i = 0; i < count; i++) {
		event->fields[0].string = texts[i];
		if (put_event(f, plan, event, tid, sink, err) < 0)
			return -1;
	}
	return count < 0 ? -1 : 0;
}

int event_filter_apply(struct event_filter *f, const struct record_layout *layout,
		       struct bytes payload, struct payload_sink sink, struct error *err)
{
	/* No new format has the id 0. */
	static const char without_format[COMMON_SIZE] = { 0 };
	struct plan *plan =
		payload.size < 2
			? NULL
			: map_get(&f->plans, load_uint(payload.data, 2, layout->big_endian));

	if (!plan) {
		f->dropped++;
		return sink.put(sink.context, (struct bytes){ without_format, COMMON_SIZE }, err);
	}
	if (!plan->format && write_format(f, plan, err) < 0)
		return -1;

	int64_t tid = read_common(plan->tid, payload);
	bool is_whole = plan->is_known;
	struct text_event event;

	event.flags = read_common(plan->flags, payload);
	for (size_t i = 0; is_whole && i < plan->fields.count; i++)
		is_whole = treat_field(f, plan->fields.items[i], payload, &event.fields[i]);
	/* Without its fields, an event that was cut short is as unreadable as it was before. */
	event.field_count = is_whole ? plan->fields.count : 0;
	plan->dropped += !is_whole;
	f->dropped += !is_whole;
	if (event.field_count && plan->fields.items[0].treatment == TREAT_MARKER)
		return put_markers(f, plan, &event, tid, sink, err);
	return put_event(f, plan, &event, tid, sink, err);
}

static bool comes_before(const struct plan *a, const struct plan *b)
{
	return a->dropped != b->dropped ? a->dropped > b->dropped
					: a->original->id < b->original->id;
}

int64_t event_filter_list_dropped(const struct event_filter *f, struct buffer *ret)
{
	const struct plan *last = NULL, *plan;
	int64_t others = f->dropped;

	for (int i = 0; i < MAX_LISTED; i++) {
		const struct plan *next = NULL;

		map_for_each(&f->plans, plan)
			if (plan->dropped && (!last || comes_before(last, plan)) &&
			    (!next || comes_before(plan, next)))
				next = plan;
		if (!next)
			break;
		buffer_printf(ret, "%s%lld %s", last ? ", " : "", (long long)next->dropped,
			      next->original->name);
		others -= next->dropped;
		last = next;
	}
	if (others)
		buffer_printf(ret, "%s%lld of other kinds", last ? ", " : "", (long long)others);
	return f->dropped;
}
