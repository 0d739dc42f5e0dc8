/* The analyzer's main loop: definitions to the run, timed records through the merge to trackers. */
#include "analyze/engine/analysis.h"

#include "analyze/engine/merge.h"
#include "analyze/trackers/tracker.h"

/* In the order in which they see each record and finish. The run's own row comes last. */
static const struct tracker_type *const tracker_types[] = {
	&jobs_tracker,	      &triggers_tracker,  &threads_tracker, &polls_tracker,
	&counters_tracker,    &registers_tracker, &sensors_tracker, &vblanks_tracker,
	&markers_tracker,     &spans_tracker,	  &frames_tracker,  &raw_events_tracker,
	&description_tracker,
};

#define TRACKER_COUNT ARRAY_SIZE(tracker_types)
#define MAX_FORMATS 16384

struct listener {
	event_handler *handle;
	void *tracker;
	void *binding;
};

struct event_type {
	struct event_format *format;
	const struct event_field *tid;
	struct event_count *count;
	size_t listener_count;
	struct listener listeners[TRACKER_COUNT];
};

struct analysis {
	struct run run;
	struct merge *merge;
	void *trackers[TRACKER_COUNT];
	struct record_layout layout;
	struct event_type *types[UINT16_MAX + 1];
	size_t type_count;
	size_t id_end; /* above every id in use */
	uint64_t unknown_events;
};

static void analysis_destroy(struct analysis *a)
{
	if (!a)
		return;
	for (size_t i = 0; i < TRACKER_COUNT; i++)
		if (a->trackers[i])
			tracker_types[i]->destroy(a->trackers[i]);
	for (size_t id = 0; id < a->id_end; id++) {
		struct event_type *type = a->types[id];

		if (!type)
			continue;
		for (size_t i = 0; i < type->listener_count; i++)
			free(type->listeners[i].binding);
		event_format_destroy(type->format);
		free(type);
	}
	merge_destroy(a->merge);
	run_deinit(&a->run);
	free(a);
}

static int create_parts(struct analysis *a, struct error *err)
{
	a->merge = merge_create(err);
	if (!a->merge)
		return -1;
	for (size_t i = 0; i < TRACKER_COUNT; i++) {
		a->trackers[i] = tracker_types[i]->create(&a->run, err);
		if (!a->trackers[i])
			return -1;
	}
	return 0;
}

static int bind_type(struct analysis *a, struct event_type *type, struct error *err)
{
	type->tid = event_format_integer(type->format, "common_pid");
	type->count = run_event_count(&a->run, type->format->name, err);
	if (!type->count)
		return -1;
	for (size_t i = 0; i < TRACKER_COUNT; i++) {
		struct binding binding = { 0 };

		if (!tracker_types[i]->bind)
			continue;
		if (tracker_types[i]->bind(a->trackers[i], type->format, &binding, err) < 0)
			return -1;
		if (binding.handle)
			type->listeners[type->listener_count++] =
				(struct listener){ binding.handle, a->trackers[i], binding.data };
	}
	return 0;
}

static int define_format(struct analysis *a, const struct record_format *definition,
			 struct error *err)
{
	struct error cause;

	if (++a->type_count > MAX_FORMATS)
		return error_set(
			err,
			"it defines more than the limit of %d event formats; record fewer tracepoints",
			MAX_FORMATS);

	struct event_format *format = event_format_create(definition, &a->layout, &cause);
	if (!format)
		return run_note(&a->run, err, "trace", "a format was not understood: %s",
				cause.text);
	if (a->types[format->id]) {
		event_format_destroy(format);
		return 0;
	}

	struct event_type *type = allocate(1, sizeof(*type), err);
	if (!type) {
		event_format_destroy(format);
		return -1;
	}
	type->format = format;
	a->types[format->id] = type;
	a->id_end = MAX(a->id_end, (size_t)format->id + 1);
	return bind_type(a, type, err);
}

static int deliver_record(struct analysis *a, const struct record *record, struct error *err)
{
	if (run_observe(&a->run, record, err) < 0)
		return -1;
	for (size_t i = 0; i < TRACKER_COUNT; i++)
		if (tracker_types[i]->record &&
		    tracker_types[i]->record(a->trackers[i], record, err) < 0)
			return -1;
	return 0;
}

static inline int deliver_event(struct analysis *a, const struct merge_item *item,
				struct error *err)
{
	const struct event_type *type = NULL;

	run_extend(&a->run, item->ts_ns);
	if (item->payload.size >= 2)
		type = a->types[load_uint(item->payload.data, 2, a->layout.big_endian)];
	if (!type) {
		a->unknown_events++;
		return 0;
	}
	type->count->count++;
	if (!type->listener_count)
		return 0;

	struct event event = { type->format, item->ts_ns, item->cpu, UNKNOWN, item->payload };
	event.tid = event_id(&event, type->tid);
	for (size_t i = 0; i < type->listener_count; i++) {
		const struct listener *l = &type->listeners[i];

		if (l->handle(l->tracker, l->binding, &event, err) < 0)
			return -1;
	}
	return 0;
}

static int deliver_ready(struct analysis *a, struct error *err)
{
	const struct merge_item *items;
	int count;

	while ((count = merge_next(a->merge, &items, err)) > 0)
		for (const struct merge_item *item = items; item < items + count; item++)
			if ((item->record ? deliver_record(a, item->record, err)
					  : deliver_event(a, item, err)) < 0)
				return -1;
	return count;
}

static int take_record(struct analysis *a, const struct record *record, struct error *err)
{
	switch (record->type) {
	case RECORD_FORMAT:
		return define_format(a, &record->format, err);
	case RECORD_LAYOUT:
		a->layout = record->layout;
		return merge_add(a->merge, record, err);
	case RECORD_STREAM:
		return merge_add(a->merge, record, err);
	default:
		if (record_is_definition(record->type))
			return deliver_record(a, record, err);
		return merge_add(a->merge, record, err) < 0 ? -1 : deliver_ready(a, err);
	}
}

static int finish(struct analysis *a, struct error *err)
{
	merge_finish(a->merge);
	if (deliver_ready(a, err) < 0)
		return -1;

	unsigned long long late = merge_late_count(a->merge), unknown = a->unknown_events;
	if (late && run_note(&a->run, err, "trace", "%llu events came out of time order", late) < 0)
		return -1;
	if (unknown && run_note(&a->run, err, "trace",
				"%llu events have no format and were skipped", unknown) < 0)
		return -1;
	for (size_t i = 0; i < TRACKER_COUNT; i++)
		if (tracker_types[i]->finish && tracker_types[i]->finish(a->trackers[i], err) < 0)
			return -1;
	return 0;
}

static int take_all(struct analysis *a, struct record_source source, struct error *err)
{
	struct record record;
	int status;

	while ((status = source.next(source.context, &record, err)) > 0)
		if (take_record(a, &record, err) < 0)
			return error_context(err, "%s", source.name);
	if (status < 0)
		return -1;
	return finish(a, err) < 0 ? error_context(err, "%s", source.name) : 0;
}

int analysis_run(struct record_source source, const struct run_options *options,
		 struct row_sink *sink, struct run_outcome *ret, struct error *err)
{
	struct analysis *a = allocate(1, sizeof(*a), err);

	if (!a)
		return -1;
	run_init(&a->run, source.id, source.name, options, sink);

	int status = create_parts(a, err) < 0 ? -1 : take_all(a, source, err);
	*ret = a->run.outcome;
	analysis_destroy(a);
	return status;
}

static int next_of_input(void *input, struct record *ret, struct error *err)
{
	return input_next(input, ret, err);
}

int analysis_run_input(struct input *input, const struct run_options *options,
		       struct row_sink *sink, struct run_outcome *ret, struct error *err)
{
	struct record_source source = { next_of_input, input, input_run_id(input),
					input_name(input) };

	return analysis_run(source, options, sink, ret, err);
}
