/*
 * A bundle has three lists, each in time order: plain events, compact switches and compact wakings.
 * The compact ones are columns of varints, whose times are differences. They leave out the thread
 * that is switched out or does the waking, since that is the one which the CPU last switched to.
 */
#include "analyze/input/perfetto/bundle.h"

#define LIST_ENDED INT64_MAX

enum {
	BUNDLE_CPU = 1,
	BUNDLE_EVENT = 2,
	BUNDLE_LOST = 3,
	BUNDLE_COMPACT = 4,
	BUNDLE_CLOCK = 5,
	BUNDLE_CLOCK_TIME = 6,
	BUNDLE_BOOT_TIME = 7,
	BUNDLE_ERROR = 8,
	BUNDLE_PREVIOUS_END = 10,
	BUNDLE_DESCRIPTOR = 11,
};
enum {
	EVENT_TIME = 1,
	EVENT_TID = 2,
	EVENT_FLAGS = 5
};
enum {
	SWITCH_TIME = 1,
	SWITCH_STATE = 2,
	SWITCH_TID = 3,
	SWITCH_PRIO = 4,
	COMPACT_NAME = 5,
	SWITCH_NAME = 6,
	WAKING_TIME = 7,
	WAKING_TID = 8,
	WAKING_CPU = 9,
	WAKING_PRIO = 10,
	WAKING_NAME = 11,
	WAKING_FLAGS = 12,
};

static void advance_plain(struct pftrace_bundle *b)
{
	struct wire_field field;

	while (wire_read(&b->plain, &field) == WIRE_WHOLE) {
		if (field.id != BUNDLE_EVENT)
			continue;
		b->next_plain = field.bytes;
		b->plain_ns = wire_amount(wire_find(field.bytes, EVENT_TIME));
		if (b->plain_ns != UNKNOWN)
			return;
		b->is_damaged = true;
	}
	b->plain_ns = LIST_ENDED;
}

static void advance_time(struct pftrace_bundle *b, int column, int64_t *ts_ns)
{
	uint64_t step;

	if (!cursor_left(&b->columns[column])) {
		*ts_ns = LIST_ENDED;
	} else if (cursor_varint(&b->columns[column], &step) &&
		   (uint64_t)*ts_ns + step <= RECORD_MAX_NS) {
		*ts_ns = (int64_t)((uint64_t)*ts_ns + step); /* a step back wraps around */
	} else {
		*ts_ns = LIST_ENDED;
		b->is_damaged = true;
	}
}

static int open_compact(struct pftrace_bundle *b, struct bytes message, struct error *err)
{
	struct wire_field field;

	b->is_damaged |= wire_check(message) != WIRE_WHOLE;
	wire_for_each(message, field) {
		if (field.id == COMPACT_NAME) {
			struct bytes *name = ARRAY_PUSH(&b->names, err);

			if (!name)
				return -1;
			*name = bytes_unpad(field.bytes);
		} else if (field.id < BUNDLE_COLUMNS) {
			b->columns[field.id] = cursor_of(field.bytes, false);
		}
	}
	return 0;
}

int pftrace_bundle_open(struct pftrace_bundle *b, struct bytes message, struct pftrace_kinds *kinds,
			struct error *err)
{
	struct wire_field field;

	*b = (struct pftrace_bundle){ .is_damaged = wire_check(message) != WIRE_WHOLE,
				      .previous_end_ns = UNKNOWN,
				      .clock_ns = UNKNOWN,
				      .boot_ns = UNKNOWN,
				      .long_count = b->long_count,
				      .plain = cursor_of(message, false),
				      .names = b->names };
	b->names.count = 0;
	for (size_t i = 0; i < BUNDLE_COLUMNS; i++)
		b->columns[i] = cursor_of((struct bytes){ 0 }, false);
	wire_for_each(message, field) {
		if (field.id == BUNDLE_CPU)
			b->cpu = field.number;
		else if (field.id == BUNDLE_LOST)
			b->follows_loss = field.number;
		else if (field.id == BUNDLE_CLOCK)
			b->clock = field.number;
		else if (field.id == BUNDLE_CLOCK_TIME)
			b->clock_ns = wire_amount(field);
		else if (field.id == BUNDLE_BOOT_TIME)
			b->boot_ns = wire_amount(field);
		else if (field.id == BUNDLE_ERROR)
			b->has_error = true;
		else if (field.id == BUNDLE_PREVIOUS_END)
			b->previous_end_ns = wire_amount(field);
		else if ((field.id == BUNDLE_COMPACT && open_compact(b, field.bytes, err) < 0) ||
			 (field.id == BUNDLE_DESCRIPTOR &&
			  pftrace_kinds_describe(kinds, field.bytes, err) < 0))
			return -1;
	}
	advance_plain(b);
	advance_time(b, SWITCH_TIME, &b->switch_ns);
	advance_time(b, WAKING_TIME, &b->waking_ns);
	return 0;
}

static void add_number(struct text_event *event, const char *name, uint64_t value)
{
	event->fields[event->field_count++] =
		(struct text_field){ bytes_of(name), TEXT_FIELD_SIGNED, .number = value };
}

/* These two move a column's next value into @event. They fail if the column is too short. */
static bool take_number(struct pftrace_bundle *b, int column, const char *name,
			struct text_event *event)
{
	uint64_t value;

	if (!cursor_varint(&b->columns[column], &value))
		return false;
	add_number(event, name, column == SWITCH_STATE ? value : (uint64_t)(int32_t)value);
	return true;
}

static bool take_name(struct pftrace_bundle *b, int column, const char *name,
		      struct text_event *event)
{
	uint64_t index;

	if (!cursor_varint(&b->columns[column], &index) || index >= b->names.count)
		return false;
	event->fields[event->field_count++] =
		(struct text_field){ bytes_of(name), TEXT_FIELD_STRING,
				     .string = b->names.items[index] };
	return true;
}

static void begin_compact(const char *name, int64_t ts_ns, int64_t tid, struct pftrace_event *ret)
{
	ret->ts_ns = ts_ns;
	ret->tid = tid;
	ret->content.system = bytes_of("sched");
	ret->content.name = bytes_of(name);
	ret->content.flags = UNKNOWN;
	ret->content.field_count = 0;
}

/* The outgoing thread may have changed its name and priority while it ran, so it gets neither. */
static bool take_switch(struct pftrace_bundle *b, int64_t running_tid, struct pftrace_event *ret)
{
	struct text_event *event = &ret->content;

	begin_compact("sched_switch", b->switch_ns, running_tid, ret);
	if (running_tid != UNKNOWN)
		add_number(event, "prev_pid", (uint64_t)running_tid);
	if (!take_number(b, SWITCH_STATE, "prev_state", event) ||
	    !take_name(b, SWITCH_NAME, "next_comm", event) ||
	    !take_number(b, SWITCH_TID, "next_pid", event) ||
	    !take_number(b, SWITCH_PRIO, "next_prio", event)) {
		b->switch_ns = LIST_ENDED;
		return false;
	}
	advance_time(b, SWITCH_TIME, &b->switch_ns);
	return true;
}

static bool take_waking(struct pftrace_bundle *b, int64_t running_tid, struct pftrace_event *ret)
{
	struct text_event *event = &ret->content;
	uint64_t flags;

	begin_compact("sched_waking", b->waking_ns, running_tid, ret);
	if (cursor_varint(&b->columns[WAKING_FLAGS], &flags))
		event->flags = (int64_t)(flags & UINT8_MAX);
	if (!take_name(b, WAKING_NAME, "comm", event) ||
	    !take_number(b, WAKING_TID, "pid", event) ||
	    !take_number(b, WAKING_PRIO, "prio", event) ||
	    !take_number(b, WAKING_CPU, "target_cpu", event)) {
		b->waking_ns = LIST_ENDED;
		return false;
	}
	advance_time(b, WAKING_TIME, &b->waking_ns);
	return true;
}

/* Returns 1, 0 if the event is malformed, or -1. */
static int take_plain(struct pftrace_bundle *b, struct pftrace_kinds *kinds,
		      struct pftrace_event *ret, struct error *err)
{
	struct wire_field field, content = { 0 };

	ret->ts_ns = b->plain_ns;
	ret->tid = UNKNOWN;
	ret->content.flags = UNKNOWN;
	wire_for_each(b->next_plain, field) {
		if (field.is_bytes)
			content = field;
		else if (field.id == EVENT_TID)
			ret->tid = wire_pid(field);
		else if (field.id == EVENT_FLAGS)
			ret->content.flags = (int64_t)(field.number & UINT8_MAX);
	}
	advance_plain(b);
	return content.id ? pftrace_event_decode(kinds, &content, &ret->content, err) : 0;
}

static void follow_cpu(const struct pftrace_event *event, int64_t *running_tid)
{
	if (bytes_is(event->content.name, "sched_switch")) {
		const struct text_field *next = pftrace_event_field(&event->content, "next_pid");

		*running_tid = next && next->number <= INT32_MAX ? (int64_t)next->number : UNKNOWN;
	}
}

static bool fits_payload(const struct text_event *event)
{
	size_t size = 0;

	for (size_t i = 0; i < event->field_count; i++)
		size += event->fields[i].string.size;
	return size <= TEXT_MAX_LINE_SIZE;
}

int pftrace_bundle_next(struct pftrace_bundle *b, struct pftrace_kinds *kinds, int64_t *running_tid,
			struct pftrace_event *ret, struct error *err)
{
	for (;;) {
		int64_t ts_ns = MIN(b->plain_ns, MIN(b->waking_ns, b->switch_ns));
		int status;

		if (ts_ns == LIST_ENDED)
			return 0;
		/* At one time, what a thread does comes before the switch that ends its turn. */
		if (ts_ns == b->plain_ns)
			status = take_plain(b, kinds, ret, err);
		else if (ts_ns == b->waking_ns)
			status = take_waking(b, *running_tid, ret);
		else
			status = take_switch(b, *running_tid, ret);
		if (status < 0)
			return -1;
		b->is_damaged |= !status;
		if (b->is_damaged)
			*running_tid = UNKNOWN;
		if (!status)
			continue;
		follow_cpu(ret, running_tid);
		if (fits_payload(&ret->content))
			return 1;
		b->long_count++;
	}
}
