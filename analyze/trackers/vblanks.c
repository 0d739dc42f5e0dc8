/* Vblanks: each one is a row. */
#include "analyze/trackers/tracker.h"

static int on_vblank(void *context, const struct vblank_fact *vblank, struct error *err)
{
	const struct run *run = context;

	return ROW_PUT(run->sink, err, vblanks, .ts_ns = value_integer(vblank->ts_ns),
		       .crtc = value_known(vblank->crtc), .seq = value_known(vblank->seq),
		       .scanout_ns = value_known(vblank->scanout_ns));
}

static int vblanks_init(void *tracker, struct run *run, struct error *err)
{
	(void)tracker;
	if (!run_wants(run, TABLE_BIT(TABLE_VBLANKS)))
		return 0;
	return SUBSCRIBE(&run->facts.vblanks, on_vblank, run, err) < 0 ? -1 : 1;
}

const struct tracker_type vblanks_tracker = { .init = vblanks_init };
