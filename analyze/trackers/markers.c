/* Markers: each line that a program wrote to trace_marker is a row. */
#include "analyze/trackers/tracker.h"
#include "format/base/text.h"

struct markers {
	struct run *run;
	struct buffer text;
};

static void *markers_create(struct run *run, struct error *err)
{
	struct markers *m = allocate(1, sizeof(*m), err);

	if (m)
		m->run = run;
	return m;
}

static void markers_destroy(void *tracker)
{
	struct markers *m = tracker;

	buffer_deinit(&m->text);
	free(m);
}

static int on_marker(void *tracker, const void *binding, const struct event *event,
		     struct error *err)
{
	struct markers *m = tracker;
	const struct event_field *const *field = binding;
	struct bytes text;

	if (!event_marker_text(event, *field, &text))
		return 0;
	m->text.size = 0;
	text_append_utf8(&m->text, text);
	if (buffer_check(&m->text, err) < 0)
		return -1;
	return ROW_PUT(m->run->sink, err, markers, .ts_ns = value_integer(event->ts_ns),
		       .pid = value_known(run_identify(m->run, event->tid).pid),
		       .tid = value_known(event->tid), .text = value_text(buffer_string(&m->text)));
}

static int markers_bind(void *tracker, const struct event_format *format, struct binding *ret,
			struct error *err)
{
	const struct markers *m = tracker;

	return m->run->sink->wanted & TABLE_BIT(TABLE_MARKERS)
		       ? binding_set_marker(ret, on_marker, format, err)
		       : 0;
}

const struct tracker_type markers_tracker = {
	.create = markers_create,
	.bind = markers_bind,
	.destroy = markers_destroy,
};
