/*
 * Take a base of 100, 101, 102 and 103. Its mean is 101.5, but a next value of 104 is only more of
 * the same. A regression is measured from 104, where the line leads. A pass is measured from 103,
 * since the drift may have ended there.
 *
 * A base of 100, 100, 100, 110 has a step, which may also be one bad night. The new build is not
 * blamed for a value of 110, and the caller does not let it pass either.
 */
#include "analyze/stats/level.h"

#include <math.h>

#include "analyze/stats/t_test.h"

/* The chance that a steady base is taken to move in a given direction. */
#define DRIFT_RATE 0.025
/* A level is established by this many observations. */
#define SETTLED 3

struct level level_of_steady(struct moments base)
{
	return (struct level){ .worst = base.mean,
			       .best = base.mean,
			       .weight = 1 / base.count,
			       .squares = base.squares,
			       .freedom = base.count - 1 };
}

/* Whether @fit leaves less of the @total squares than the best of @tries fits does by chance. */
static bool is_significant(const struct level *fit, double total, double tries)
{
	if (fit->drift == 0 || fit->squares <= 0)
		return fit->drift != 0;

	double t = sqrt(fmax(total - fit->squares, 0) / fit->squares * fit->freedom);
	return t_upper_tail(t, fit->freedom) <= DRIFT_RATE / tries;
}

static struct level fit_line(const struct observations *base, struct moments all, double new_count,
			     double least_shift)
{
	double half = (all.count - 1) / 2, ahead = half + (new_count + 1) / 2;
	double spread = all.count * (all.count * all.count - 1) / 12, product = 0, place = -half;
	struct observation o;

	for (size_t at = 0; observations_next(base, &at, &o);)
		product += place++ * (o.runs.mean - all.mean);

	double slope = product / spread;
	return (struct level){
		.worst = all.mean + fmax(slope * half, slope * ahead),
		.best = all.mean + fmin(slope * half, slope * ahead),
		.weight = 1 / all.count + ahead * ahead / spread,
		.squares = fmax(all.squares - slope * product, 0),
		.freedom = all.count - 2,
		.drift = fabs(slope * ahead) > least_shift ? 2 * half * slope : 0,
	};
}

static struct level fit_step(const struct observations *base, struct moments all, double least_step)
{
	struct level closest = { .squares = INFINITY };
	struct moments before = { 0 };
	struct observation o;

	for (size_t at = 0; before.count < all.count - 1 && observations_next(base, &at, &o);) {
		moments_add(&before, o.runs.mean);

		struct moments after = moments_without(all, before);
		double step = after.mean - before.mean, squares = before.squares + after.squares;
		/* A short spell of better values may be luck, so nothing regresses from it. */
		bool is_spell = step < 0 && after.count < SETTLED;

		if (before.count < 2 || squares >= closest.squares || fabs(step) <= least_step ||
		    (is_spell && !base->members))
			continue;
		closest = (struct level){ .worst = is_spell ? before.mean : after.mean,
					  .best = after.mean,
					  .weight = 1 / (is_spell ? before.count : after.count),
					  .squares = squares,
					  .freedom = all.count - 2,
					  .drift = step };
	}
	return closest;
}

struct level level_fit(const struct observations *base, double new_count, double least_shift,
		       double least_step)
{
	struct moments all = observations_moments(base);

	if (all.count <= SETTLED)
		return level_of_steady(all);

	struct level line = fit_line(base, all, new_count, least_shift);
	struct level step = fit_step(base, all, least_step);
	if (step.squares < line.squares && is_significant(&step, all.squares, all.count - 2))
		return step;
	return is_significant(&line, all.squares, 1) ? line : level_of_steady(all);
}
