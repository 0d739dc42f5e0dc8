/*
 * A vblank event names a CRTC but not its card, so two cards can each have a CRTC 0. Each display
 * counts its own vblanks, and an event belongs to the display whose count it continues:
 *
 *   ms     crtc    seq   display
 *    1.0      0   5000   0
 *    5.0      0  90000   1   display 0 cannot have counted that far in 4 ms
 *   17.7      0   5001   0
 *   21.7      0  90001   1
 *  184.3      0   5011   0   its interrupt was off meanwhile, and the count went on
 *
 * Where the counts of two displays meet, their periods decide.
 */
#include "analyze/model/displays.h"

#define FIRST_PERIOD_NS (NS_PER_S / 60)
/* A variable refresh rate may rise to this many times its recent mean. */
#define MAX_SPEEDUP 4
/* An event comes this long after its time stamp. A stamp from the beam's position can be ahead. */
#define MIN_LAG_NS (-2 * NS_PER_MS)
#define MAX_USUAL_LAG_NS (5 * NS_PER_MS)
/* For this long after a usual lag, a longer one is a late interrupt and not another clock. */
#define AGREEMENT_NS NS_PER_S

void displays_deinit(struct displays *d)
{
	free(d->list.items);
}

/* The event holds the low 32 bits of the count. */
static int64_t steps_to(const struct display *display, const struct vblank_fact *vblank)
{
	return (uint32_t)(vblank->seq - display->last.seq);
}

static int64_t time_to(const struct display *display, const struct vblank_fact *vblank)
{
	if (display->last.scanout_ns != UNKNOWN && vblank->scanout_ns > display->last.scanout_ns)
		return vblank->scanout_ns - display->last.scanout_ns;
	return MAX(vblank->ts_ns - display->last.ts_ns, 0);
}

static bool may_continue(const struct display *display, const struct vblank_fact *vblank)
{
	int64_t steps = steps_to(display, vblank);
	int64_t shortest_ns = display->period_ns / MAX_SPEEDUP + 1;

	if (display->last.crtc != vblank->crtc)
		return false;
	if (vblank->seq == UNKNOWN)
		return true;
	if (steps)
		return steps <= 2 + time_to(display, vblank) / shortest_ns;
	/* A second interrupt for one vblank repeats its count and its time stamp. */
	return vblank->scanout_ns != UNKNOWN ? vblank->scanout_ns == display->last.scanout_ns
					     : time_to(display, vblank) < shortest_ns;
}

/* How far @vblank is from the time at which @display should have reached its count. */
static double misfit_ns(const struct display *display, const struct vblank_fact *vblank)
{
	return __builtin_fabs((double)time_to(display, vblank) -
			      (double)steps_to(display, vblank) * (double)display->period_ns);
}

static bool fits_better(const struct display *a, const struct display *b,
			const struct vblank_fact *vblank)
{
	bool a_is_next = steps_to(a, vblank) == 1, b_is_next = steps_to(b, vblank) == 1;

	return a_is_next != b_is_next ? a_is_next : misfit_ns(a, vblank) < misfit_ns(b, vblank);
}

static struct display *find_display(const struct displays *d, const struct vblank_fact *vblank)
{
	struct display *best = NULL;

	for (size_t i = 0; i < d->list.count; i++) {
		struct display *display = &d->list.items[i];

		if (may_continue(display, vblank) && (!best || fits_better(display, best, vblank)))
			best = display;
	}
	return best;
}

static bool clocks_agree(struct display *display, const struct vblank_fact *vblank)
{
	int64_t lag_ns = vblank->ts_ns - vblank->scanout_ns;

	if (vblank->scanout_ns == UNKNOWN || lag_ns < MIN_LAG_NS || lag_ns > AGREEMENT_NS)
		return false;
	if (lag_ns <= MAX_USUAL_LAG_NS)
		display->agreed_until_ns = vblank->scanout_ns + AGREEMENT_NS;
	return vblank->ts_ns <= display->agreed_until_ns;
}

int displays_take(struct displays *d, struct vblank_fact *vblank, struct error *err)
{
	struct display *display = find_display(d, vblank);

	vblank->at_ns = vblank->ts_ns;
	vblank->display = vblank->steps = vblank->period_ns = UNKNOWN;
	if (display && vblank->seq != UNKNOWN)
		vblank->steps = steps_to(display, vblank);
	if (!display && d->list.count == MAX_DISPLAYS)
		return 0;
	if (!display) {
		display = ARRAY_PUSH(&d->list, err);
		if (!display)
			return -1;
		*display = (struct display){ .period_ns = FIRST_PERIOD_NS };
	}
	if (vblank->steps == 1 && time_to(display, vblank) > 0) {
		vblank->period_ns = time_to(display, vblank);
		display->period_ns += (vblank->period_ns - display->period_ns) / 4;
	}
	if (!d->clock_differs && clocks_agree(display, vblank))
		vblank->at_ns = vblank->scanout_ns;
	vblank->display = display - d->list.items;
	display->last = *vblank;
	return 0;
}
