/*
 * Makes a metric's runs into points: one for each commit on each machine. The runs of a commit
 * share a CI job, so they are one sample.
 *
 * Points are ordered by machine and then by commit, and each machine is a stretch of its own. If
 * runners A and B take commits 1 to 5 in turn, the series is A1 A3 A5 | B2 B4.
 */
#include <math.h>

#include "analyze/history/history.h"

/* A run is outlying if it is this many standard deviations from its commit's median. */
#define OUTLYING_DEVIATIONS 5
/* The median of the absolute difference between two standard normal values. */
#define MEDIAN_NORMAL_DIFFERENCE 0.9539
/* Of the threshold: a metric that never varies is given this much noise. */
#define LEAST_NOISE 0.05

struct placed_run {
	size_t machine, commit, run;
};

static int by_place(const void *left, const void *right)
{
	const struct placed_run *a = left, *b = right;

	if (a->machine != b->machine)
		return a->machine < b->machine ? -1 : 1;
	if (a->commit != b->commit)
		return a->commit < b->commit ? -1 : 1;
	return (a->run > b->run) - (a->run < b->run);
}

/* Machines are numbered from 1, as they first appear. */
static int place_runs(const struct history *h, const struct history_series *series,
		      struct placed_run *places, size_t *ret_count, struct error *err)
{
	AUTO(map_deinit_free) struct map machines = { 0 };

	for (size_t i = 0; i < h->runs.count; i++) {
		const struct history_run *run = &h->runs.items[i];
		uint64_t key = 0;

		if (isnan(series->values[i]))
			continue;
		for (size_t part = 0; part < MACHINE_PARTS; part++)
			if (series_minds(h, series, part))
				key = hash_u64(key + (uintptr_t)run->machine[part]);

		size_t *machine = map_obtain(&machines, key, sizeof(*machine), err);
		if (!machine)
			return -1;
		*machine = *machine ?: machines.count;
		places[(*ret_count)++] = (struct placed_run){ *machine, run->commit, i };
	}
	qsort(places, *ret_count, sizeof(*places), by_place);
	return 0;
}

static int group_runs(const struct history *h, struct history_series *series, struct error *err)
{
	AUTO_FREE struct placed_run *places = allocate(h->runs.count, sizeof(*places), err);
	size_t count = 0;

	if (!places || place_runs(h, series, places, &count, err) < 0)
		return -1;
	series->outlying = allocate(h->runs.count, sizeof(bool), err);
	series->order = allocate(count, sizeof(size_t), err);
	series->points = allocate(count, sizeof(*series->points), err);
	series->fit.points = allocate(count, sizeof(*series->fit.points), err);
	series->point_of_commit = allocate(h->commits.count, sizeof(size_t), err);
	if (!series->outlying || !series->order || !series->points || !series->fit.points ||
	    !series->point_of_commit)
		return -1;
	for (size_t i = 0; i < h->commits.count; i++)
		series->point_of_commit[i] = NO_INDEX;
	series->differences = series->criteria.can_be_zero;
	for (size_t i = 0; i < count; i++) {
		bool new_machine = !i || places[i].machine != places[i - 1].machine;

		if (new_machine || places[i].commit != places[i - 1].commit) {
			size_t point = series->fit.count++;

			series->points[point] =
				(struct series_point){ places[i].commit, places[i].machine, i, 0 };
			series->fit.points[point].x = (double)places[i].commit;
			series->fit.points[point].starts_stretch = new_machine;
			series->point_of_commit[places[i].commit] = point;
		}
		series->points[series->fit.count - 1].count++;
		series->order[i] = places[i].run;
		series->differences |= series->values[places[i].run] <= 0;
		series->has_negative |= series->values[places[i].run] < 0;
	}
	return 0;
}

static double level_of(const struct history_series *series, size_t place)
{
	double value = series->values[series->order[place]];

	return series->differences ? value : log(value);
}

/* The standard deviation between the runs of a commit, or 0 if each has only one. */
static double run_noise(const struct history_series *series, double *scratch)
{
	size_t count = 0;

	for (size_t i = 0; i < series->fit.count; i++) {
		const struct series_point *point = &series->points[i];

		for (size_t k = point->first + 1; k < point->first + point->count; k++)
			scratch[count++] = fabs(level_of(series, k) - level_of(series, k - 1));
	}
	return count ? median_of(scratch, count) / MEDIAN_NORMAL_DIFFERENCE : 0;
}

/* Runs further than @reach from the median are left out, if they are the fewer. */
static void average_runs(struct history_series *series, size_t index, double reach, double *scratch)
{
	const struct series_point *runs = &series->points[index];
	struct step_point *point = &series->fit.points[index];
	size_t far = 0;

	for (size_t k = 0; k < runs->count; k++)
		scratch[k] = level_of(series, runs->first + k);

	double median = median_of(scratch, runs->count);
	for (size_t k = 0; k < runs->count; k++)
		far += fabs(scratch[k] - median) > reach;
	point->least = INFINITY;
	point->most = -INFINITY;
	point->weight = 1;
	for (size_t k = runs->first; k < runs->first + runs->count; k++) {
		double level = level_of(series, k);

		if (2 * far < runs->count && fabs(level - median) > reach) {
			series->outlying[series->order[k]] = true;
			continue;
		}
		point->y += (level - point->y) / (double)++point->runs;
		point->least = fmin(point->least, level);
		point->most = fmax(point->most, level);
	}
}

/* A point's variance is that between commits, plus that between runs divided by their number. */
static int weigh_points(struct step_fit *fit, double run_variance, struct error *err)
{
	double noise, of_runs = 0;

	if (step_points_noise(fit->points, fit->count, &noise, err) < 0)
		return -1;
	for (size_t i = 0; i < fit->count; i++)
		of_runs += run_variance / (double)fit->points[i].runs / (double)fit->count;

	/* However little commits seem to differ, many runs must not make one of them certain. */
	double of_commits = fmax(noise * noise - of_runs, of_runs / 4);
	for (size_t i = 0; of_runs > 0 && i < fit->count; i++)
		fit->points[i].weight = (of_commits + of_runs) /
					(of_commits + run_variance / (double)fit->points[i].runs);
	fit->rules.least_noise = fmax(fit->rules.least_noise, 0.8 * sqrt(of_runs));
	return 0;
}

int series_fit(const struct history *h, struct history_series *series, double alpha,
	       struct error *err)
{
	AUTO_FREE double *scratch = allocate(h->runs.count, sizeof(double), err);
	struct step_fit *fit = &series->fit;

	if (!scratch || group_runs(h, series, err) < 0)
		return -1;
	if (!fit->count)
		return 0;
	for (size_t i = 0; i < fit->count; i++)
		scratch[i] = level_of(series, series->points[i].first);

	double usual = median_of(scratch, fit->count), noise = run_noise(series, scratch);
	double threshold = series_limit(series, usual, series->criteria.threshold);
	/* A count that is mostly 0 and now and then 1 has noise, which a median does not see. */
	double rounding = series->differences ? series->criteria.resolution / 2 : 0;

	fit->rules = (struct step_rules){
		.alpha = alpha,
		.threshold = threshold,
		.least_noise = fmax(fmax(LEAST_NOISE * threshold, rounding),
				    1e-7 * fmax(fabs(usual), 1e-3)),
	};
	for (size_t i = 0; i < fit->count; i++)
		average_runs(
			series, i,
			fmax(OUTLYING_DEVIATIONS * fmax(noise, fit->rules.least_noise), threshold),
			scratch);
	if (weigh_points(fit, noise * noise, err) < 0 || step_fit_run(fit, err) < 0)
		return -1;
	if (fit->is_fitted)
		series->interval_errors = t_critical(h->policy->alpha / 2, fit->freedom);
	return 0;
}
