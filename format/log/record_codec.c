/*
 * Encodes and decodes records. One table for each type lists its fields in wire order, and drives
 * both directions and the range checks. New fields go at the end of a table.
 */
#include "format/base/units.h"
#include "format/log/record.h"

enum wire_kind {
	WIRE_TIME,     /* int64_t, never unknown and never left out */
	WIRE_OPTIONAL, /* int64_t or UNKNOWN, stored plus one */
	WIRE_SIGNED,   /* int64_t, zigzag */
	WIRE_U64,
	WIRE_U32,
	WIRE_BOOL,
	WIRE_BYTES, /* the number is the length, and the bytes follow */
};

struct wire_field {
	enum wire_kind kind;
	size_t offset;
	uint64_t max; /* of the stored number */
};

#define FIELD(kind, member, max)                           \
	{                                                  \
		kind, offsetof(struct record, member), max \
	}
#define TIMESTAMP FIELD(WIRE_TIME, ts_ns, RECORD_MAX_NS)
#define OPTIONAL(member) FIELD(WIRE_OPTIONAL, member, (uint64_t)INT64_MAX + 1)
#define OPTIONAL_NS(member) FIELD(WIRE_OPTIONAL, member, RECORD_MAX_NS + 1)
#define SIGNED(member) FIELD(WIRE_SIGNED, member, UINT64_MAX)
#define U64(member) FIELD(WIRE_U64, member, UINT64_MAX)
#define U32(member, max) FIELD(WIRE_U32, member, max)
#define BOOL(member) FIELD(WIRE_BOOL, member, 1)
#define BYTES(member) FIELD(WIRE_BYTES, member, INT32_MAX)
#define STREAM_ID(member) U32(member, RECORD_MAX_STREAMS - 1)
#define SERIES_ID(member) U32(member, RECORD_MAX_SERIES - 1)

/* clang-format off */
static const struct wire_field time_fields[] = { TIMESTAMP };
static const struct wire_field pair_fields[] = { BYTES(pair.key), BYTES(pair.value) };
static const struct wire_field layout_fields[] = {
	BOOL(layout.big_endian), U32(layout.long_size, 8), U32(layout.data_offset, LAYOUT_MAX_DATA_OFFSET),
};
static const struct wire_field stream_fields[] = {
	STREAM_ID(stream.id), OPTIONAL(stream.cpu), BYTES(stream.instance),
};
static const struct wire_field format_fields[] = { BYTES(format.system), BYTES(format.text) };
static const struct wire_field series_fields[] = {
	SERIES_ID(series.id), U32(series.kind, SERIES_FREERUN), BYTES(series.name),
	BYTES(series.source), BYTES(series.instance), OPTIONAL(series.cpu), OPTIONAL(series.socket),
	U32(series.group, UINT32_MAX), U32(series.width_bits, 64), BYTES(series.unit),
	BYTES(series.scale), BOOL(series.partial), BYTES(series.family), BOOL(series.fixed),
};
static const struct wire_field trace_fields[] = {
	TIMESTAMP, STREAM_ID(trace.stream), BYTES(trace.data),
};
static const struct wire_field task_fields[] = {
	TIMESTAMP, OPTIONAL(task.tid), OPTIONAL(task.pid), BYTES(task.name),
};
static const struct wire_field thread_fields[] = {
	TIMESTAMP, OPTIONAL(thread.pid), OPTIONAL(thread.tid), OPTIONAL(thread.start_ticks),
	OPTIONAL_NS(thread.since_ns), BOOL(thread.born), OPTIONAL_NS(thread.user_ns),
	OPTIONAL_NS(thread.system_ns), OPTIONAL_NS(thread.cpu_ns), OPTIONAL_NS(thread.wait_ns),
};
static const struct wire_field counter_fields[] = {
	TIMESTAMP, SERIES_ID(counter.series), U64(counter.raw), OPTIONAL_NS(counter.enabled_ns),
	OPTIONAL_NS(counter.running_ns), BOOL(counter.restart),
};
static const struct wire_field register_fields[] = {
	TIMESTAMP, SERIES_ID(reg.series), BOOL(reg.valid), U64(reg.raw),
};
static const struct wire_field sensor_fields[] = {
	TIMESTAMP, BYTES(sensor.device), BYTES(sensor.name), BYTES(sensor.unit), BOOL(sensor.valid),
	SIGNED(sensor.value), OPTIONAL(sensor.pid), OPTIONAL(sensor.client),
};
static const struct wire_field usage_fields[] = {
	TIMESTAMP, OPTIONAL_NS(usage.wall_ns), OPTIONAL_NS(usage.user_ns),
	OPTIONAL_NS(usage.system_ns), OPTIONAL(usage.max_rss_kb), OPTIONAL(usage.exit_status),
};
static const struct wire_field gap_fields[] = {
	TIMESTAMP, BYTES(gap.source), OPTIONAL(gap.cpu), OPTIONAL_NS(gap.to_ns), OPTIONAL(gap.lost),
	BYTES(gap.reason),
};
static const struct wire_field trigger_fields[] = {
	TIMESTAMP, BYTES(trigger.kind), BYTES(trigger.detail), OPTIONAL_NS(trigger.since_ns),
};
static const struct wire_field poll_fields[] = {
	TIMESTAMP, U32(poll.group, UINT32_MAX), U64(poll.tsc), OPTIONAL(poll.unix_ns),
};
static const struct wire_field marker_fields[] = {
	TIMESTAMP, OPTIONAL(marker.tid), BYTES(marker.text),
	FIELD(WIRE_U64, marker.age_ns, RECORD_MAX_NS),
};
static const struct wire_field switch_fields[] = {
	TIMESTAMP, OPTIONAL(context_switch.cpu), OPTIONAL(context_switch.prev_tid),
	OPTIONAL(context_switch.next_tid), U32(context_switch.prev_state, THREAD_ENDED),
};
#define CALL(call) \
	TIMESTAMP, OPTIONAL(call.pid), OPTIONAL(call.tid), OPTIONAL_NS(call.age_ns), \
	OPTIONAL_NS(call.duration_ns)
static const struct wire_field present_fields[] = {
	CALL(present.call), BYTES(present.api), OPTIONAL(present.swapchain),
};
static const struct wire_field span_fields[] = {
	CALL(span.call), U32(span.kind, UINT8_MAX), BYTES(span.name), OPTIONAL(span.depth),
	OPTIONAL_NS(span.cpu_ns), OPTIONAL_NS(span.user_ns), OPTIONAL_NS(span.system_ns),
};
static const struct wire_field submission_fields[] = {
	CALL(submission.call), OPTIONAL(submission.id), U32(submission.stage, SUBMISSION_UNTIMED),
	OPTIONAL_NS(submission.latency_ns), BYTES(submission.device), BYTES(submission.queue),
};
static const struct wire_field frame_fields[] = { CALL(frame) };
static const struct wire_field module_fields[] = {
	TIMESTAMP, OPTIONAL(module.id), BOOL(module.is_kernel), BYTES(module.path),
	BYTES(module.build_id),
};
static const struct wire_field location_fields[] = {
	TIMESTAMP, OPTIONAL(location.id), OPTIONAL(location.module), U64(location.address),
	BYTES(location.function),
};
static const struct wire_field stack_fields[] = {
	TIMESTAMP, OPTIONAL(stack.id), OPTIONAL(stack.caller), OPTIONAL(stack.location),
};
static const struct wire_field sample_fields[] = {
	TIMESTAMP, OPTIONAL(sample.pid), OPTIONAL(sample.tid), BYTES(sample.event),
	OPTIONAL(sample.weight), BOOL(sample.blocked), OPTIONAL(sample.stack), BOOL(sample.is_cut),
};
static const struct wire_field imported_fields[] = {
	TIMESTAMP, OPTIONAL(imported.pid), OPTIONAL(imported.swapchain),
	OPTIONAL_NS(imported.duration_ns), OPTIONAL_NS(imported.cpu_ns),
	OPTIONAL_NS(imported.gpu_ns), BOOL(imported.is_sample), BOOL(imported.is_suspect),
};
static const struct wire_field end_fields[] = { TIMESTAMP, OPTIONAL_NS(end.recorder_cpu_ns) };
/* clang-format on */

struct wire_type {
	const struct wire_field *fields;
	size_t count;
};

#define TYPE(fields)                       \
	{                                  \
		fields, ARRAY_SIZE(fields) \
	}

static const struct wire_type wire_types[] = {
	[RECORD_INFO] = TYPE(pair_fields),	   [RECORD_LABEL] = TYPE(pair_fields),
	[RECORD_NOTE] = TYPE(pair_fields),	   [RECORD_LAYOUT] = TYPE(layout_fields),
	[RECORD_STREAM] = TYPE(stream_fields),	   [RECORD_FORMAT] = TYPE(format_fields),
	[RECORD_SERIES] = TYPE(series_fields),	   [RECORD_START] = TYPE(time_fields),
	[RECORD_WATERMARK] = TYPE(time_fields),	   [RECORD_PAGE] = TYPE(trace_fields),
	[RECORD_EVENT] = TYPE(trace_fields),	   [RECORD_TASK] = TYPE(task_fields),
	[RECORD_THREAD] = TYPE(thread_fields),	   [RECORD_COUNTER] = TYPE(counter_fields),
	[RECORD_REGISTER] = TYPE(register_fields), [RECORD_SENSOR] = TYPE(sensor_fields),
	[RECORD_USAGE] = TYPE(usage_fields),	   [RECORD_GAP] = TYPE(gap_fields),
	[RECORD_END] = TYPE(end_fields),	   [RECORD_POLL] = TYPE(poll_fields),
	[RECORD_TRIGGER] = TYPE(trigger_fields),   [RECORD_MARKER] = TYPE(marker_fields),
	[RECORD_SWITCH] = TYPE(switch_fields),	   [RECORD_PRESENT] = TYPE(present_fields),
	[RECORD_SPAN] = TYPE(span_fields),	   [RECORD_SUBMISSION] = TYPE(submission_fields),
	[RECORD_FRAME] = TYPE(frame_fields),	   [RECORD_MODULE] = TYPE(module_fields),
	[RECORD_LOCATION] = TYPE(location_fields), [RECORD_STACK] = TYPE(stack_fields),
	[RECORD_SAMPLE] = TYPE(sample_fields),	   [RECORD_IMPORTED_FRAME] = TYPE(imported_fields),
};

static const struct wire_type *find_type(uint64_t type)
{
	return type < ARRAY_SIZE(wire_types) && wire_types[type].fields ? &wire_types[type] : NULL;
}

static const void *member_of(const struct record *record, const struct wire_field *field)
{
	return (const char *)record + field->offset;
}

static uint64_t get_number(const struct record *record, const struct wire_field *field)
{
	const void *member = member_of(record, field);

	switch (field->kind) {
	case WIRE_OPTIONAL:
		return *(const uint64_t *)member + 1;
	case WIRE_SIGNED:
		return *(const uint64_t *)member << 1 ^ -(*(const uint64_t *)member >> 63);
	case WIRE_U32:
		return *(const uint32_t *)member;
	case WIRE_BOOL:
		return *(const bool *)member;
	case WIRE_BYTES:
		return ((const struct bytes *)member)->size;
	default:
		return *(const uint64_t *)member;
	}
}

/* A field that the payload leaves out reads as a stored 0: UNKNOWN, empty, false or 0. */
static bool decode_field(struct cursor *c, const struct wire_field *field, struct record *record)
{
	void *member = (char *)record + field->offset;
	uint64_t number = 0;

	if ((cursor_left(c) || field->kind == WIRE_TIME) &&
	    (!cursor_varint(c, &number) || number > field->max))
		return false;

	switch (field->kind) {
	case WIRE_OPTIONAL:
		*(uint64_t *)member = number - 1;
		return true;
	case WIRE_SIGNED:
		*(uint64_t *)member = number >> 1 ^ -(number & 1);
		return true;
	case WIRE_U32:
		*(uint32_t *)member = (uint32_t)number;
		return true;
	case WIRE_BOOL:
		*(bool *)member = number != 0;
		return true;
	case WIRE_BYTES:
		return cursor_bytes(c, number, member);
	default:
		*(uint64_t *)member = number;
		return true;
	}
}

bool record_is_valid(const struct record *record)
{
	const struct wire_type *type = find_type(record->type);

	if (!type)
		return false;
	for (size_t i = 0; i < type->count; i++) {
		if (get_number(record, &type->fields[i]) > type->fields[i].max)
			return false;
	}
	return record->type != RECORD_LAYOUT || record_layout_is_valid(&record->layout);
}

static size_t varint_size(uint64_t value)
{
	return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

void record_encode(const struct record *record, struct buffer *out)
{
	const struct wire_type *type = find_type(record->type);
	size_t count = type ? type->count : 0;
	uint64_t size = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t number = get_number(record, &type->fields[i]);

		size += varint_size(number) + (type->fields[i].kind == WIRE_BYTES ? number : 0);
	}
	buffer_append_varint(out, record->type);
	buffer_append_varint(out, size);
	for (size_t i = 0; i < count; i++) {
		const struct wire_field *field = &type->fields[i];

		buffer_append_varint(out, get_number(record, field));
		if (field->kind == WIRE_BYTES) {
			const struct bytes *bytes = member_of(record, field);

			buffer_append(out, bytes->data, bytes->size);
		}
	}
}

enum record_status record_decode(struct cursor *c, struct record *ret)
{
	uint64_t number, size;
	struct bytes payload;

	if (!cursor_varint(c, &number) || !cursor_varint(c, &size) ||
	    !cursor_bytes(c, size, &payload))
		return RECORD_MALFORMED;

	const struct wire_type *type = find_type(number);
	if (!type)
		return RECORD_SKIPPED;

	struct cursor fields = cursor_of(payload, false);

	ret->type = (enum record_type)number;
	ret->ts_ns = 0;
	for (size_t i = 0; i < type->count; i++) {
		if (!decode_field(&fields, &type->fields[i], ret))
			return RECORD_MALFORMED;
	}
	if (ret->type == RECORD_LAYOUT && !record_layout_is_valid(&ret->layout))
		return RECORD_MALFORMED;
	return RECORD_DECODED;
}

int64_t record_info_ns(struct bytes value, int64_t absent)
{
	uint64_t ns;

	return units_parse_u64(value, &ns) ? (int64_t)MIN(ns, (uint64_t)RECORD_MAX_NS) : absent;
}
