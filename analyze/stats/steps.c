/*
 * The cuts minimise the squared residuals, in units of the noise, plus a penalty for each cut and
 * each slope (optimal partitioning). A cut's penalty is the square of the t that a step must reach,
 * with alpha divided among all places. The noise and the shared slope depend on the cuts in turn,
 * so the two are found in alternation.
 */
#include "analyze/stats/steps.h"

#include <math.h>

#include "analyze/stats/t_test.h"

/* The search looks back this far, so that its time is linear. Longer pieces are joined later. */
#define MAX_SEARCHED_POINTS 96
#define MAX_PASSES 5
#define MIN_SLOPED_POINTS 8
#define OWN_SLOPE_PENALTY 0.7  /* of a cut's */
#define SHARED_SLOPE_PENALTY 3 /* as a chi-square */
#define MIN_FREEDOM 2
#define MEDIAN_ABSOLUTE_NORMAL 0.6745

void step_fit_deinit(struct step_fit *fit)
{
	free(fit->points);
	free(fit->pieces);
}

static int by_value(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

double median_of(double *values, size_t count)
{
	if (!count)
		return NAN;
	qsort(values, count, sizeof(*values), by_value);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

int step_points_noise(const struct step_point *points, size_t count, double *ret, struct error *err)
{
	AUTO_FREE double *rises = allocate(2 * count, sizeof(double), err);
	size_t used = 0;

	if (!rises)
		return -1;

	double *departures = rises + count;
	for (size_t i = 1; i < count; i++)
		if (!points[i].starts_stretch)
			rises[used++] = points[i].y - points[i - 1].y;

	double usual = median_of(rises, used);
	used = 0;
	for (size_t i = 1; i < count; i++)
		if (!points[i].starts_stretch)
			departures[used++] = fabs(points[i].y - points[i - 1].y - usual) /
					     sqrt(1 / points[i].weight + 1 / points[i - 1].weight);
	*ret = used ? median_of(departures, used) / MEDIAN_ABSOLUTE_NORMAL : 0;
	return 0;
}

static inline void join(struct step_piece *into, const struct step_piece *other)
{
	if (!other->count)
		return;

	double share = other->weight / (into->weight + other->weight);
	double dx = other->x - into->x, dy = other->y - into->y, both = into->weight * share;

	into->xx += other->xx + both * dx * dx;
	into->xy += other->xy + both * dx * dy;
	into->yy += other->yy + both * dy * dy;
	into->x += share * dx;
	into->y += share * dy;
	into->weight += other->weight;
	into->count += other->count;
}

static inline void add_point(struct step_piece *piece, const struct step_point *point)
{
	join(piece, &(struct step_piece){ point->weight, point->x, point->y, .count = 1 });
}

static double squares_about(const struct step_piece *piece, double slope)
{
	return piece->yy - slope * (2 * piece->xy - slope * piece->xx);
}

static double slope_of(const struct step_fit *fit, const struct step_piece *piece)
{
	return piece->has_own_slope ? piece->xy / piece->xx : fit->slope;
}

static double cut_penalty(const struct step_fit *fit)
{
	return fit->critical * fit->critical * fit->variance;
}

/* Also decides whether the piece has its own slope. */
static inline double cost_of(const struct step_fit *fit, struct step_piece *piece)
{
	double miss = piece->xy - fit->slope * piece->xx, cost = squares_about(piece, fit->slope);
	double penalty = OWN_SLOPE_PENALTY * cut_penalty(fit);

	piece->has_own_slope =
		piece->count >= MIN_SLOPED_POINTS && miss * miss > penalty * piece->xx;
	return piece->has_own_slope ? cost - miss * miss / piece->xx + penalty : cost;
}

/* The best way to cut the points before some place. */
struct prefix {
	double cost;
	size_t last_cut;
	size_t next_cut; /* filled in along the way that is chosen */
};

static void search_cuts(const struct step_fit *fit, struct prefix *best)
{
	for (size_t end = 1; end <= fit->count; end++) {
		struct step_piece piece = { 0 };

		best[end].cost = INFINITY;
		for (size_t start = end; start-- && piece.count < MAX_SEARCHED_POINTS;) {
			const struct step_point *point = &fit->points[start];

			if (!point->is_aside)
				add_point(&piece, point);

			double cost = best[start].cost + cost_of(fit, &piece) + cut_penalty(fit);
			if (cost <= best[end].cost)
				best[end] = (struct prefix){ .cost = cost, .last_cut = start };
			if (point->starts_stretch)
				break;
		}
	}
	for (size_t end = fit->count; end; end = best[end].last_cut)
		best[best[end].last_cut].next_cut = end;
}

/* Adds @piece to the last one if the cut between them does not pay for itself. */
static bool join_last(struct step_fit *fit, struct step_piece *piece)
{
	struct step_piece *last = &fit->pieces[fit->piece_count - 1], both = *last;

	join(&both, piece);
	if (cost_of(fit, &both) > cost_of(fit, last) + cost_of(fit, piece) + cut_penalty(fit))
		return false;
	*last = both;
	return true;
}

/* Returns whether any point is now in another piece. */
static bool cut(struct step_fit *fit, struct prefix *best)
{
	bool changed = false;

	search_cuts(fit, best);
	fit->piece_count = 0;
	for (size_t start = 0; start < fit->count; start = best[start].next_cut) {
		struct step_piece piece = { 0 };

		for (size_t i = start; i < best[start].next_cut; i++)
			if (!fit->points[i].is_aside)
				add_point(&piece, &fit->points[i]);
		cost_of(fit, &piece);
		if (fit->points[start].starts_stretch || !join_last(fit, &piece))
			fit->pieces[fit->piece_count++] = piece;
		for (size_t i = start; i < best[start].next_cut; i++) {
			changed |= fit->points[i].piece != fit->piece_count - 1;
			fit->points[i].piece = fit->piece_count - 1;
		}
	}
	return changed;
}

/*
 * Each place can have a step or a lone point, in either direction. Half of alpha is kept for what
 * that leaves out: short pieces, which have two cuts, and noise that is not quite normal.
 */
static void set_noise(struct step_fit *fit, double variance, double freedom)
{
	if (freedom != fit->freedom)
		fit->critical = t_critical(fit->rules.alpha / (8 * (double)fit->count), freedom);
	fit->freedom = freedom;
	fit->variance = fmax(variance, fit->rules.least_noise * fit->rules.least_noise);
}

/* Estimates the shared slope and the noise. With @of_all, even pieces with their own slope vote. */
static void estimate(struct step_fit *fit, bool of_all)
{
	double xx = 0, xy = 0, squares = 0, freedom = 0;

	for (size_t i = 0; i < fit->piece_count; i++) {
		struct step_piece *piece = &fit->pieces[i];

		freedom += fmax((double)piece->count - 1, 0) - piece->has_own_slope;
		if (of_all || !piece->has_own_slope) {
			xx += piece->xx;
			xy += piece->xy;
		}
	}

	bool slopes = freedom > MIN_FREEDOM && xy * xy > SHARED_SLOPE_PENALTY * fit->variance * xx;
	fit->slope = slopes ? xy / xx : 0;
	fit->slope_xx = slopes ? xx : 0;
	freedom -= slopes;
	for (size_t i = 0; i < fit->piece_count; i++)
		squares += squares_about(&fit->pieces[i], slope_of(fit, &fit->pieces[i]));
	fit->is_fitted = freedom >= MIN_FREEDOM;
	/* If the noise was taken for steps, the next pass needs more of it. */
	if (fit->is_fitted)
		set_noise(fit, squares / freedom, freedom);
	else
		fit->variance *= 16;
}

static double level_at(const struct step_fit *fit, size_t piece_index, double x)
{
	const struct step_piece *piece = &fit->pieces[piece_index];

	return piece->y + slope_of(fit, piece) * (x - piece->x);
}

/* The variance of a piece's level at @x, apart from the shared slope's, in units of the noise. */
static double leverage(const struct step_piece *piece, double x)
{
	return 1 / piece->weight +
	       (piece->has_own_slope ? (x - piece->x) * (x - piece->x) / piece->xx : 0);
}

static bool ends_stretch(const struct step_fit *fit, size_t point)
{
	return point + 1 == fit->count || fit->points[point + 1].starts_stretch;
}

/* Whether a point is far from the fit that its piece would have without it. */
static bool is_far(const struct step_fit *fit, const struct step_point *point)
{
	const struct step_piece *piece = &fit->pieces[point->piece];
	double residual = point->y - level_at(fit, point->piece, point->x);
	double squares = residual * residual / (1 / point->weight - leverage(piece, point->x));
	double others = (fit->variance * fit->freedom - squares) / (fit->freedom - 1);

	return piece->count > 2 && fit->freedom > MIN_FREEDOM &&
	       squares > fit->critical * fit->critical *
				 fmax(others, fit->rules.least_noise * fit->rules.least_noise);
}

/* A piece of one point, or of two single runs, may be nothing but outliers. */
static bool is_lone(const struct step_fit *fit, const struct step_point *point)
{
	size_t count = fit->pieces[point->piece].count;

	return count == 1 || (count == 2 && point->runs == 1);
}

/* Returns whether it set any aside. A stretch always keeps a point. */
static bool set_lone_points_aside(struct step_fit *fit)
{
	bool any = false;

	for (size_t start = 0, end; start < fit->count; start = end) {
		size_t left = 0;

		for (end = start; end == start || !ends_stretch(fit, end - 1); end++)
			left += !fit->points[end].is_aside;
		for (size_t i = start; i < end && left > 1; i++) {
			struct step_point *point = &fit->points[i];

			if (point->is_aside || (!is_lone(fit, point) && !is_far(fit, point)))
				continue;
			point->is_aside = any = true;
			left--;
		}
	}
	return any;
}

/* The piece of the nearest point of its stretch that is not aside, in the direction @way. */
static size_t piece_beside(const struct step_fit *fit, size_t point, int way)
{
	for (size_t i = point; way < 0 ? !fit->points[i].starts_stretch : !ends_stretch(fit, i);) {
		i += (size_t)way;
		if (!fit->points[i].is_aside)
			return fit->points[i].piece;
	}
	return fit->points[point].piece;
}

/* In standard errors, for a point that is not part of the piece. */
static double departure(const struct step_fit *fit, const struct step_point *point, size_t piece)
{
	return (point->y - level_at(fit, piece, point->x)) /
	       sqrt(fit->variance * (1 / point->weight + leverage(&fit->pieces[piece], point->x)));
}

/* Whether each of several runs is at least half as far from @level as their mean. */
static bool runs_agree(const struct step_point *point, double level)
{
	double nearest = point->y > level ? point->least : point->most;

	return point->runs > 1 && (nearest - level) / (point->y - level) > 0.5;
}

/* A point that was set aside goes back to a piece, gets its own, or is an outlier. */
static void settle_point(struct step_fit *fit, size_t index)
{
	struct step_point *point = &fit->points[index];
	size_t before = piece_beside(fit, index, -1), after = piece_beside(fit, index, 1);
	double from_before = departure(fit, point, before),
	       from_after = departure(fit, point, after);

	point->piece = fabs(from_before) < fabs(from_after) ? before : after;

	double level = level_at(fit, point->piece, point->x);
	if (fmin(fabs(from_before), fabs(from_after)) <= fit->critical ||
	    fabs(point->y - level) <= fit->rules.threshold) {
		point->is_aside = false;
	} else if (from_before * from_after < 0 || runs_agree(point, level)) {
		point->piece = fit->piece_count++;
		fit->pieces[point->piece] = (struct step_piece){ 0 };
	} else {
		point->is_outlier = true;
	}
}

static void refit(struct step_fit *fit)
{
	for (size_t i = 0; i < fit->piece_count; i++)
		fit->pieces[i] =
			(struct step_piece){ .has_own_slope = fit->pieces[i].has_own_slope };
	for (size_t i = 0; i < fit->count; i++)
		if (!fit->points[i].is_outlier)
			add_point(&fit->pieces[fit->points[i].piece], &fit->points[i]);
	estimate(fit, false);
}

int step_fit_run(struct step_fit *fit, struct error *err)
{
	AUTO_FREE struct prefix *best = allocate(fit->count + 1, sizeof(*best), err);
	size_t neighbours = 0;
	double noise;

	fit->pieces = best ? allocate(2 * fit->count, sizeof(*fit->pieces), err) : NULL;
	if (!fit->pieces || step_points_noise(fit->points, fit->count, &noise, err) < 0)
		return -1;
	for (size_t i = 0; i < fit->count; i++)
		neighbours += !fit->points[i].starts_stretch;
	if (neighbours + 1 < MIN_STEP_POINTS)
		return 0;

	/* A cut that is missed inflates the noise for good, so the first pass is eager. */
	set_noise(fit, 0.7 * noise * noise, fmax((double)neighbours, 30));
	for (int pass = 0; pass < MAX_PASSES; pass++) {
		bool changed = cut(fit, best);

		estimate(fit, pass == 0);
		if (pass && pass + 1 < MAX_PASSES && fit->is_fitted)
			changed |= set_lone_points_aside(fit);
		if (pass && !changed && fit->is_fitted)
			break;
	}
	if (!fit->is_fitted)
		return 0;
	for (size_t i = 0; i < fit->count; i++)
		if (fit->points[i].is_aside)
			settle_point(fit, i);
	refit(fit);
	return 0;
}

double step_fit_level(const struct step_fit *fit, size_t point)
{
	return level_at(fit, fit->points[point].piece, fit->points[point].x);
}

static struct estimate difference(const struct step_fit *fit, size_t from, double from_x, size_t to,
				  double to_x)
{
	const struct step_piece *a = &fit->pieces[from], *b = &fit->pieces[to];
	double along =
		(b->has_own_slope ? 0 : to_x - b->x) - (a->has_own_slope ? 0 : from_x - a->x);
	double spread = leverage(a, from_x) + leverage(b, to_x) +
			(fit->slope_xx > 0 ? along * along / fit->slope_xx : 0);

	return (struct estimate){ level_at(fit, to, to_x) - level_at(fit, from, from_x),
				  sqrt(fit->variance * spread) };
}

struct estimate step_fit_change(const struct step_fit *fit, size_t from, size_t to)
{
	const struct step_point *a = &fit->points[from], *b = &fit->points[to];
	const struct step_piece *piece = &fit->pieces[a->piece];

	if (a->piece != b->piece)
		return difference(fit, a->piece, a->x, b->piece, b->x);
	if (from == to || piece->count < 2)
		return (struct estimate){ 0 };
	/* That a slope was too small to be fitted does not make it zero. */
	return (struct estimate){ (b->x - a->x) * piece->xy / piece->xx,
				  fabs(b->x - a->x) * sqrt(fit->variance / piece->xx) };
}

struct estimate step_fit_jump(const struct step_fit *fit, size_t from, size_t to)
{
	const struct step_point *a = &fit->points[from], *b = &fit->points[to];
	double middle = (a->x + b->x) / 2;

	return difference(fit, a->piece, middle, b->piece, middle);
}

bool step_fit_stands_out(const struct step_fit *fit, struct estimate change)
{
	return fabs(change.value) > fmax(fit->critical * change.error, fit->rules.threshold);
}

bool step_fit_step_at(const struct step_fit *fit, size_t point, struct step *ret)
{
	const struct step_point *points = fit->points;
	size_t before = point;

	if (!fit->is_fitted || points[point].is_outlier)
		return false;
	do {
		if (points[before].starts_stretch)
			return false;
	} while (points[--before].is_outlier);
	if (points[before].piece == points[point].piece)
		return false;
	*ret = (struct step){ before, point, step_fit_jump(fit, before, point) };
	return step_fit_stands_out(fit, ret->size);
}

double step_fit_move_cost(const struct step_fit *fit, const struct step *step, size_t point)
{
	bool earlier = point < step->after;
	size_t from = fit->points[earlier ? step->before : step->after].piece;
	size_t to = fit->points[earlier ? step->after : step->before].piece;
	size_t left = fit->pieces[from].count;
	double cost = 0;

	if (point >= fit->count || fit->points[point].starts_stretch)
		return INFINITY;
	for (size_t i = MIN(point, step->after); i < MAX(point, step->after); i++) {
		const struct step_point *p = &fit->points[i];
		double here = p->y - level_at(fit, from, p->x),
		       there = p->y - level_at(fit, to, p->x);

		if (p->is_outlier)
			continue;
		if (p->piece != from || --left < 2)
			return INFINITY;
		cost += p->weight * (there * there - here * here) / fit->variance;
	}
	return cost;
}

void step_fit_move(struct step_fit *fit, const struct step *step, size_t point)
{
	size_t to = fit->points[point < step->after ? step->after : step->before].piece;

	for (size_t i = MIN(point, step->after); i < MAX(point, step->after); i++)
		fit->points[i].piece = to;
	refit(fit);
}

/* Sums over several levels that share a slope. */
struct pool {
	struct step_piece sums, level;
	double freedom;
};

static void pool_next_level(struct pool *pool)
{
	pool->sums.xx += pool->level.xx;
	pool->sums.xy += pool->level.xy;
	pool->sums.yy += pool->level.yy;
	pool->freedom += fmax((double)pool->level.count - 1, 0);
	pool->level = (struct step_piece){ 0 };
}

/*
 * Fits one slope up to the next border of a piece that has its own. The level changes only at steps
 * that are reported, so that a row of smaller ones counts as creep.
 */
static bool measure_creep(const struct step_fit *fit, size_t *position, struct creep *ret)
{
	const struct step_point *points = fit->points;
	size_t first_piece = points[*position].piece;
	struct pool pool = { .freedom = -1 };
	struct step step;

	*ret = (struct creep){ .first = *position, .last = *position };
	for (; *position < fit->count; ++*position) {
		const struct step_point *point = &points[*position];

		if (!point->is_aside && point->piece != first_piece &&
		    (fit->pieces[point->piece].has_own_slope ||
		     fit->pieces[first_piece].has_own_slope))
			break;
		if (point->starts_stretch || step_fit_step_at(fit, *position, &step))
			pool_next_level(&pool);
		if (point->is_aside)
			continue;
		add_point(&pool.level, point);
		if (point->x < points[ret->first].x)
			ret->first = *position;
		if (point->x > points[ret->last].x)
			ret->last = *position;
	}
	pool_next_level(&pool);
	if (pool.freedom < MIN_FREEDOM)
		return false;

	double slope = pool.sums.xy / pool.sums.xx;
	double variance = fmax(squares_about(&pool.sums, slope) / pool.freedom, fit->variance);

	ret->slope = (struct estimate){ slope, sqrt(variance / pool.sums.xx) };
	ret->freedom = pool.freedom;
	return fabs(slope) * (points[ret->last].x - points[ret->first].x) > fit->rules.threshold &&
	       t_upper_tail(fabs(slope) / ret->slope.error, pool.freedom) < fit->rules.alpha / 4;
}

bool step_fit_next_creep(const struct step_fit *fit, size_t *position, struct creep *ret)
{
	while (fit->is_fitted && *position < fit->count)
		if (measure_creep(fit, position, ret))
			return true;
	return false;
}
