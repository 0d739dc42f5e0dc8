/* Markers: each line that a program wrote is a row. */
#include "analyze/trackers/tracker.h"
#include "format/base/text.h"

struct markers {
	struct run *run;
	struct buffer text;
};

static int on_marker(void *tracker, const struct marker_fact *marker, struct error *err)
{
	struct markers *m = tracker;

	m->text.size = 0;
	text_append_utf8(&m->text, marker->text);
	if (buffer_check(&m->text, err) < 0)
		return -1;
	return ROW_PUT(m->run->sink, err, markers, .ts_ns = value_integer(marker->ts_ns),
		       .pid = value_known(run_identify(m->run, marker->tid).pid),
		       .tid = value_known(marker->tid),
		       .text = value_text(buffer_string(&m->text)));
}

static int markers_init(void *tracker, struct run *run, struct error *err)
{
	struct markers *m = tracker;

	if (!run_wants(run, TABLE_BIT(TABLE_MARKERS)))
		return 0;
	m->run = run;
	return SUBSCRIBE(&run->facts.markers, on_marker, m, err) < 0 ? -1 : 1;
}

static void markers_deinit(void *tracker)
{
	struct markers *m = tracker;

	buffer_deinit(&m->text);
}

const struct tracker_type markers_tracker = {
	.size = sizeof(struct markers),
	.init = markers_init,
	.deinit = markers_deinit,
};
