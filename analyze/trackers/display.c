/* Vblanks and markers: events that become rows as they are. */
#include "analyze/trackers/tracker.h"
#include "format/text.h"

struct display {
	struct run *run;
	struct buffer text;
};

struct display_fields {
	const struct event_field *crtc;
	const struct event_field *seq;
	const struct event_field *text;
};

static void *display_create(struct run *run, struct error *err)
{
	struct display *d = allocate(1, sizeof(*d), err);

	if (d)
		d->run = run;
	return d;
}

static void display_destroy(void *tracker)
{
	struct display *d = tracker;

	buffer_deinit(&d->text);
	free(d);
}

static int on_vblank(void *tracker, const void *binding, const struct event *event,
		     struct error *err)
{
	const struct display *d = tracker;
	const struct display_fields *fields = binding;

	return ROW_PUT(d->run->sink, err, vblanks, .ts_ns = value_integer(event->ts_ns),
		       .crtc = value_known(event_id(event, fields->crtc)),
		       .seq = value_known(event_id(event, fields->seq)));
}

static int on_marker(void *tracker, const void *binding, const struct event *event,
		     struct error *err)
{
	struct display *d = tracker;
	const struct display_fields *fields = binding;
	struct bytes text;

	if (!event_marker_text(event, fields->text, &text))
		return 0;
	d->text.size = 0;
	text_append_utf8(&d->text, text);
	if (buffer_check(&d->text, err) < 0)
		return -1;
	return ROW_PUT(d->run->sink, err, markers, .ts_ns = value_integer(event->ts_ns),
		       .pid = value_known(run_identify(d->run, event->tid).pid),
		       .tid = value_known(event->tid), .text = value_text(buffer_string(&d->text)));
}

static int display_bind(void *tracker, const struct event_format *format, struct binding *ret,
			struct error *err)
{
	const struct display *d = tracker;
	struct display_fields fields = { event_format_integer(format, "crtc"),
					 event_format_integer(format, "seq"),
					 event_format_text(format, "buf") };

	if (strcmp(format->name, "drm_vblank_event") == 0)
		return binding_set(ret, on_vblank, &fields, sizeof(fields), err);
	if (strcmp(format->name, "print") == 0 && d->run->sink->wanted & TABLE_BIT(TABLE_MARKERS))
		return binding_set(ret, on_marker, &fields, sizeof(fields), err);
	return 0;
}

const struct tracker_type display_tracker = {
	.create = display_create,
	.bind = display_bind,
	.destroy = display_destroy,
};
