#include "analyze/trackers/frames/rules.h"

#define JITTER_PERCENT 10
/* Between vblanks, a process has frames if it shows something new this often, and this many. */
#define MAX_PERIODS_PER_FRAME 3
#define MIN_VBLANK_FRAMES 10

const char *frame_boundary_name(enum boundary boundary)
{
	static const char *const names[BOUNDARY_COUNT] = {
		[BOUNDARY_VBLANK] = "vblank",	[BOUNDARY_FLIP] = "flip",
		[BOUNDARY_PRESENT] = "present", [BOUNDARY_EVENT] = "event",
		[BOUNDARY_MARKER] = "marker",	[BOUNDARY_IMPORTED] = "imported",
	};

	return names[boundary];
}

/*
 * When a display's count leaps, as it can when its mode is set, the rest looks like another
 * display. So the series of the same CRTC that never ran beside @chosen or each other go with it.
 */
static unsigned series_of(const struct boundaries *b, const struct display_series *chosen)
{
	unsigned series = 1U << (chosen - b->displays);

	for (size_t i = 0; i < b->display_count; i++) {
		const struct display_series *other = &b->displays[i];
		bool apart = other->crtc == chosen->crtc;

		for (size_t k = 0; k < b->display_count; k++)
			apart &= !(series >> k & 1) ||
				 other->seen.to_ns < b->displays[k].seen.from_ns ||
				 other->seen.from_ns > b->displays[k].seen.to_ns;
		series |= (unsigned)apart << i;
	}
	return series;
}

static int measure_display(const struct boundaries *b, const struct display_series *display,
			   struct refresh *ret, struct error *err)
{
	const struct distribution *periods = &display->periods;
	struct distribution_summary summary;

	if (distribution_summarize(&periods, 1, &b->pool, &summary, err) < 0)
		return -1;
	*ret = summary.count ? (struct refresh){ display->crtc, summary.p50 }
			     : (struct refresh){ UNKNOWN, UNKNOWN };
	return 0;
}

/* The series of @boundary that has the most frames, or none. */
static series_set busiest_series(const struct frame_process *process, enum boundary boundary,
				 int *count)
{
	series_set best = 0;
	int64_t most = 0;
	unsigned i;

	*count = 0;
	series_for_each(process->in_use, i) {
		int64_t frames = series_boundary(i) == boundary ? process->series[i]->frames : 0;

		*count += frames > 0;
		if (frames > most) {
			most = frames;
			best = SERIES_BIT(i);
		}
	}
	return best;
}

static int choose_series(const struct rules *r, struct frame_process *process, series_set vblanks,
			 struct error *err)
{
	for (enum boundary boundary = BOUNDARY_COUNT - 1; boundary > BOUNDARY_VBLANK; boundary--) {
		int count;

		process->chosen = busiest_series(process, boundary, &count);
		if (process->chosen && count > 1)
			return run_note(
				r->run, err, "frames",
				"%s drew to %d %s side by side, and its frames are those of the one with the most",
				process->name ? process->name : "a process", count,
				boundary == BOUNDARY_FLIP ? "displays" : "windows");
		if (process->chosen)
			return 0;
	}
	process->chosen = vblanks;
	return 0;
}

/* The display in use is the one with the most vblanks. */
int rules_init(struct rules *r, const struct boundaries *b, struct error *err)
{
	const struct display_series *display = b->displays;
	const struct frame_options *options = &b->sweep->run->options->frames;
	struct frame_process *process;

	*r = (struct rules){ .run = b->sweep->run, .options = options };
	for (size_t i = 1; i < b->display_count; i++)
		display = b->displays[i].vblanks > display->vblanks ? &b->displays[i] : display;
	if (measure_display(b, display, &r->refresh, err) < 0)
		return -1;
	for (size_t i = 0; i < b->flip_count; i++) {
		const struct flip_series *flips = &b->flips[i];

		r->flip_refresh[i].period_ns = UNKNOWN;
		if (flips->display >= 0 && flips->display < MAX_VBLANK_SERIES &&
		    measure_display(b, &b->displays[flips->display], &r->flip_refresh[i], err) < 0)
			return -1;
		r->flip_refresh[i].crtc = flips->crtc;
	}

	series_set vblanks = r->refresh.period_ns == UNKNOWN ? 0 : series_of(b, display);
	map_for_each(&b->sweep->processes, process)
		if (choose_series(r, process, vblanks, err) < 0)
			return -1;
	if (b->ignored_flips &&
	    run_note(r->run, err, NOTE_LIMIT,
		     "frames follow the flips of only the first %d displays", MAX_FLIP_SERIES) < 0)
		return -1;
	if (b->ignored_vblanks <= display->vblanks ||
	    (frame_options_name_boundary(options) && options->budget))
		return 0;
	return run_note(r->run, err, NOTE_LIMIT,
			"frames follow only the first %d displays, and later ones had more vblanks",
			MAX_VBLANK_SERIES);
}

bool rules_draws_at_vblanks(const struct rules *r, int64_t frames, double total_ns)
{
	return frames >= MIN_VBLANK_FRAMES &&
	       total_ns <= (double)frames * MAX_PERIODS_PER_FRAME * (double)r->refresh.period_ns;
}

struct rule rules_for(const struct rules *r, unsigned series)
{
	enum boundary boundary = series_boundary(series);
	struct rule rule = { .refresh = r->refresh, .budget_ns = UNKNOWN };

	if (boundary == BOUNDARY_FLIP)
		rule.refresh = r->flip_refresh[series - SERIES_FLIP];

	int64_t period_ns = rule.refresh.period_ns;
	if (r->options->budget_ns) {
		rule.from = BUDGET_OPTION;
		rule.budget_ns = r->options->budget_ns;
	} else if (r->options->budget_is_auto || boundary == BOUNDARY_PRESENT ||
		   (period_ns == UNKNOWN && !r->options->marker)) {
		rule.from = BUDGET_AUTO;
	} else if (period_ns != UNKNOWN) {
		rule.from = BUDGET_REFRESH;
		rule.budget_ns = period_ns + period_ns / 100 * JITTER_PERCENT;
	}
	return rule;
}

/*
 * A desktop flips only when something changes, such as a key that is typed. Where many frames are
 * slow and the GPU is mostly idle, nothing is being animated, so a slow frame is a time of rest.
 */
bool rules_is_rest(const struct rules *r, const struct frame *frame)
{
	if (series_boundary(frame->series) != BOUNDARY_FLIP || r->options->budget_ns)
		return false;

	int64_t period_ns = r->flip_refresh[frame->series - SERIES_FLIP].period_ns;
	if (period_ns == UNKNOWN)
		period_ns = NS_PER_S / 60;
	return (frame->pace.slow_ns - period_ns / 2) / MAX_PERIODS_PER_FRAME > period_ns &&
	       frame->duration_ns - period_ns / 2 > period_ns &&
	       frame_busy_ns(frame) < frame->duration_ns / 2;
}

struct timing rules_time(const struct rules *r, const struct frame *frame)
{
	struct rule rule = rules_for(r, frame->series);
	int64_t auto_ns = pace_budget_ns(frame->pace);
	struct timing timing = { .budget_ns = rule.from == BUDGET_AUTO ? auto_ns : rule.budget_ns };
	/* At a fixed rate, a frame that made the next vblank is on time, however late that came. */
	bool made_vblank = frame->vblanks == 1;

	if (frame->suspect || frame->is_pause)
		return timing;
	timing.is_stutter =
		frame->duration_ns > auto_ns && !(made_vblank && frame->series < SERIES_FLIP);
	if (rule.from == BUDGET_AUTO)
		timing.is_late = timing.is_stutter;
	else if (rule.from != BUDGET_NONE)
		timing.is_late = frame->duration_ns > rule.budget_ns &&
				 !(made_vblank && rule.from == BUDGET_REFRESH);
	return timing;
}
