/* Vblanks: each event is a row. */
#include "analyze/trackers/tracker.h"

struct vblanks {
	struct run *run;
};

struct vblank_fields {
	const struct event_field *crtc;
	const struct event_field *seq;
};

static void *vblanks_create(struct run *run, struct error *err)
{
	struct vblanks *v = allocate(1, sizeof(*v), err);

	if (v)
		v->run = run;
	return v;
}

static int on_vblank(void *tracker, const void *binding, const struct event *event,
		     struct error *err)
{
	const struct vblanks *v = tracker;
	const struct vblank_fields *fields = binding;

	return ROW_PUT(v->run->sink, err, vblanks, .ts_ns = value_integer(event->ts_ns),
		       .crtc = value_known(event_id(event, fields->crtc)),
		       .seq = value_known(event_id(event, fields->seq)));
}

static int vblanks_bind(void *tracker, const struct event_format *format, struct binding *ret,
			struct error *err)
{
	struct vblank_fields fields = { event_format_integer(format, "crtc"),
					event_format_integer(format, "seq") };

	(void)tracker;
	return strcmp(format->name, "drm_vblank_event") == 0
		       ? binding_set(ret, on_vblank, &fields, sizeof(fields), err)
		       : 0;
}

const struct tracker_type vblanks_tracker = {
	.create = vblanks_create,
	.bind = vblanks_bind,
	.destroy = free,
};
