/* Turns the fit of each series into steps, drifts and changes of machine. */
#include <math.h>

#include "analyze/history/history.h"

/* Costs are chi-squares: 6 makes a place 20 times less likely than the best, and 10, 150 times. */
#define PLAUSIBLE_COST 6
#define MAX_ALIGNING_COST 10
#define MAX_ALIGNING_POINTS 2
/* A revert undoes one of this many steps before it. */
#define MAX_STEPS_BACK 8

static struct movement movement_of(const struct history_series *series, size_t from, size_t to,
				   struct estimate size)
{
	return (struct movement){
		series, from,
		to,	step_fit_level(&series->fit, from),
		size,	.margin = series->interval_errors * size.error,
	};
}

/* What it costs @series to have its step near @commit, if it has one, exactly there. */
static double cost_of_place(const struct history_series *series, size_t near, size_t commit)
{
	size_t centre = series->point_of_commit[near], point = series->point_of_commit[commit];
	struct step step;

	if (centre == NO_INDEX || point == NO_INDEX ||
	    series->points[centre].machine != series->points[point].machine)
		return 0;
	for (size_t i = centre - MIN(centre, MAX_ALIGNING_POINTS);
	     i <= centre + MAX_ALIGNING_POINTS && i < series->fit.count; i++)
		if (step_fit_step_at(&series->fit, i, &step))
			return fmin(step_fit_move_cost(&series->fit, &step, point),
				    2 * MAX_ALIGNING_COST);
	return 0;
}

/*
 * One commit usually moves several metrics, and noise can put the step of one of them a commit
 * early or late. Where a series allows it, its step goes to the place that suits them all best.
 */
static void align_step(const struct history *h, struct history_series *series,
		       const struct step *step)
{
	size_t best = step->after, near = series_commit(series, step->after);
	double least = INFINITY;

	for (size_t i = step->after - MIN(step->after, MAX_ALIGNING_POINTS);
	     i <= step->after + MAX_ALIGNING_POINTS; i++) {
		double cost = step_fit_move_cost(&series->fit, step, i);

		if (cost > MAX_ALIGNING_COST || series->fit.points[i].is_outlier)
			continue;
		for (size_t k = 0; k < h->series.count; k++)
			if (h->series.items[k] != series)
				cost += cost_of_place(h->series.items[k], near,
						      series_commit(series, i));
		if (cost < least) {
			least = cost;
			best = i;
		}
	}
	if (best != step->after)
		step_fit_move(&series->fit, step, best);
}

/* A commit without a usable run cannot be ruled out. */
static void find_suspects(const struct history_series *series, const struct step *step,
			  struct change *change)
{
	const struct step_fit *fit = &series->fit;
	size_t first = step->before + 1, last = step->after;

	while (step_fit_move_cost(fit, step, first - 1) < PLAUSIBLE_COST)
		first--;
	while (step_fit_move_cost(fit, step, last + 1) < PLAUSIBLE_COST)
		last++;
	change->earliest = series_commit(series, first - 1) + 1;
	change->latest = series_commit(series, last);
}

/* The same step, seen on another machine, narrows the one that is already in the list. */
static bool merge_across_machines(struct history *h, size_t first_of_series,
				  const struct change *change)
{
	const struct history_series *series = change->movement.series;

	for (size_t i = first_of_series; i < h->changes.count; i++) {
		struct change *known = &h->changes.items[i];
		size_t earliest = MAX(known->earliest, change->earliest);
		size_t latest = MIN(known->latest, change->latest);
		size_t previous = MAX(known->previous, change->previous);

		if (earliest > latest || previous >= MIN(known->at, change->at) ||
		    known->movement.size.value * change->movement.size.value < 0 ||
		    series->points[known->movement.to].machine ==
			    series->points[change->movement.to].machine)
			continue;
		if (change->at < known->at)
			*known = *change;
		known->earliest = earliest;
		known->latest = latest;
		known->previous = previous;
		return true;
	}
	return false;
}

/* A step reverts an earlier one if the two together come to less than a step. */
static void link_revert(struct history *h, size_t first_of_series, struct change *change)
{
	const struct movement *now = &change->movement;

	for (size_t i = h->changes.count - 1, back = 0;
	     i-- > first_of_series && back++ < MAX_STEPS_BACK;) {
		struct change *earlier = &h->changes.items[i];
		const struct movement *then = &earlier->movement;
		double rest = fabs(now->size.value + then->size.value);

		if (earlier->at < change->at && earlier->reverted_at == NO_INDEX &&
		    earlier->reverts == NO_INDEX && rest < fabs(then->size.value) / 2 &&
		    rest < fmax(now->series->fit.rules.threshold,
				hypot(now->margin, then->margin))) {
			earlier->reverted_at = change->at;
			change->reverts = earlier->at;
			return;
		}
	}
}

static int add_steps(struct history *h, const struct history_series *series, struct error *err)
{
	const struct step_fit *fit = &series->fit;
	size_t first_of_series = h->changes.count;
	struct step step;

	for (size_t i = 0; i < fit->count; i++) {
		if (!step_fit_step_at(fit, i, &step))
			continue;

		struct change change = {
			movement_of(series, step.before, i, step.size),
			.at = series_commit(series, i),
			.previous = series_commit(series, step.before),
			.reverts = NO_INDEX,
			.reverted_at = NO_INDEX,
			.is_brief = fit->pieces[fit->points[i].piece].count == 1,
		};
		find_suspects(series, &step, &change);
		if (merge_across_machines(h, first_of_series, &change))
			continue;

		struct change *added = ARRAY_PUSH(&h->changes, err);
		if (!added)
			return -1;
		*added = change;
		link_revert(h, first_of_series, added);
	}
	return 0;
}

static int add_drifts(struct history *h, const struct history_series *series, struct error *err)
{
	struct creep creep;

	for (size_t position = 0; step_fit_next_creep(&series->fit, &position, &creep);) {
		struct movement *drift = ARRAY_PUSH(&h->drifts, err);
		double commits =
			series->fit.points[creep.last].x - series->fit.points[creep.first].x;

		if (!drift)
			return -1;
		*drift = movement_of(series, creep.first, creep.last,
				     (struct estimate){ commits * creep.slope.value,
							commits * creep.slope.error });
	}
	return 0;
}

/* The point of an earlier machine that is nearest to @point. */
static size_t point_replaced(const struct history_series *series, size_t point)
{
	const struct step_point *points = series->fit.points;
	size_t nearest = point - 1;

	for (size_t i = point; i--;)
		if (fabs(points[i].x - points[point].x + 0.25) <
		    fabs(points[nearest].x - points[point].x + 0.25))
			nearest = i;
	return nearest;
}

static int add_machine_changes(struct history *h, const struct history_series *series,
			       struct error *err)
{
	const struct step_fit *fit = &series->fit;

	for (size_t i = 1; fit->is_fitted && i < fit->count; i++) {
		if (!fit->points[i].starts_stretch)
			continue;

		struct movement *change = ARRAY_PUSH(&h->machine_changes, err);
		size_t from = point_replaced(series, i);

		if (!change)
			return -1;
		*change = movement_of(series, from, i, step_fit_jump(fit, from, i));
	}
	return 0;
}

static int warn_of_unfitted(struct history *h, const struct history_series *series,
			    struct error *err)
{
	const char *at = *series->scope ? "@" : "";
	size_t count = series->fit.count;

	if (series->fit.is_fitted || h->commits.count < MIN_STEP_POINTS)
		return 0;
	if (!count)
		return history_warn(h, err,
				    "%s%s%s is in doubt for every job or frame, and has no value",
				    series->name, at, series->scope);
	if (series->points[count - 1].machine > 1 && count >= MIN_STEP_POINTS)
		return history_warn(
			h, err,
			"%s%s%s has too few commits on any one machine; if the kernel is what you test, give --allow kernel",
			series->name, at, series->scope);
	return history_warn(h, err, "%s%s%s has too few commits to tell a step from noise (%zu)",
			    series->name, at, series->scope, count);
}

/* Within a commit, the largest first. */
static int by_commit(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	double of_a = fabs(movement_ratio(&a->movement, a->movement.size.value));
	double of_b = fabs(movement_ratio(&b->movement, b->movement.size.value));

	if (a->at != b->at)
		return a->at < b->at ? -1 : 1;
	of_a = fmin(of_a, INFINITY);
	of_b = fmin(of_b, INFINITY);
	if (of_a != of_b)
		return of_a > of_b ? -1 : 1;
	return strcmp(a->movement.series->name, b->movement.series->name)
		       ?: strcmp(a->movement.series->scope, b->movement.series->scope);
}

static int by_machine(const void *left, const void *right)
{
	const struct movement *a = left, *b = right;
	size_t of_a = a->series->order[a->series->points[a->to].first];
	size_t of_b = b->series->order[b->series->points[b->to].first];

	return of_a != of_b ? (of_a > of_b) - (of_a < of_b)
			    : strcmp(a->series->name, b->series->name);
}

int history_find_changes(struct history *h, struct error *err)
{
	struct step step;

	if (h->commits.count < MIN_STEP_POINTS &&
	    history_warn(
		    h, err,
		    "finding a step takes at least %d values of the label %s, and there %s %zu; until then, use 'fenceline compare'",
		    MIN_STEP_POINTS, h->by, h->commits.count == 1 ? "is" : "are",
		    h->commits.count) < 0)
		return -1;
	for (size_t i = 0; i < h->series.count; i++)
		if (series_fit(h, h->series.items[i], h->policy->alpha / (double)h->series.count,
			       err) < 0)
			return -1;
	for (size_t i = 0; i < h->series.count; i++)
		for (size_t point = 0; point < h->series.items[i]->fit.count; point++)
			if (step_fit_step_at(&h->series.items[i]->fit, point, &step))
				align_step(h, h->series.items[i], &step);
	for (size_t i = 0; i < h->series.count; i++) {
		const struct history_series *series = h->series.items[i];

		if (warn_of_unfitted(h, series, err) < 0 || add_steps(h, series, err) < 0 ||
		    add_drifts(h, series, err) < 0 || add_machine_changes(h, series, err) < 0)
			return -1;
	}
	if (h->changes.count)
		qsort(h->changes.items, h->changes.count, sizeof(struct change), by_commit);
	if (h->machine_changes.count)
		qsort(h->machine_changes.items, h->machine_changes.count, sizeof(struct movement),
		      by_machine);
	return 0;
}
