/* Walks over a side's runs or groups, and finds the one that does not belong. */
#include "analyze/stats/observations.h"

#include <math.h>

#include "analyze/stats/student.h"

/* The chance that normal noise yields an outlier. */
#define OUTLIER_RATE 0.005
#define MIN_OTHERS 3

/* Welford's updates, which give equal values a variance of exactly zero. */
void moments_add(struct moments *m, double value)
{
	double step = value - m->mean;

	if (m->count == 0)
		m->worst = m->second_worst = -INFINITY;
	m->second_worst = fmax(m->second_worst, fmin(m->worst, value));
	m->worst = fmax(m->worst, value);
	m->mean += step / ++m->count;
	m->squares += step * (value - m->mean);
}

struct moments moments_without(struct moments all, struct moments part)
{
	struct moments rest = { .count = all.count - part.count };

	rest.mean = all.mean + (all.mean - part.mean) * part.count / rest.count;

	double gap = part.mean - rest.mean;
	rest.squares = fmax(
		all.squares - part.squares - gap * gap * part.count * rest.count / all.count, 0);
	return rest;
}

double moments_ceiling(struct moments m)
{
	return m.count >= 3 ? m.second_worst : m.worst;
}

double observations_value(const struct observations *s, size_t run)
{
	double value = s->logarithms ? log(s->sample.values[run]) : s->sample.values[run];

	return s->higher_is_better ? -value : value;
}

bool observations_next(const struct observations *s, size_t *position, struct observation *ret)
{
	while (*position < s->sample.count) {
		size_t first = *position;
		bool set_aside = false;

		*ret = (struct observation){ 0 };
		do {
			size_t run = s->members ? s->members[*position].run : *position;

			if (s->outlier.set_aside && s->outlier.run == run) {
				set_aside = s->outlier.is_group;
			} else if (!isnan(s->sample.values[run])) {
				ret->run = ret->runs.count > 0 ? ret->run : run;
				moments_add(&ret->runs, observations_value(s, run));
			}
		} while (++*position < s->sample.count && s->members &&
			 s->members[*position].group == s->members[first].group);
		if (ret->runs.count > 0 && !set_aside)
			return true;
	}
	return false;
}

struct moments observations_moments(const struct observations *s)
{
	struct moments m = { 0 };
	struct observation o;

	for (size_t at = 0; observations_next(s, &at, &o);)
		moments_add(&m, o.runs.mean);
	if (m.count == 0)
		m.mean = NAN;
	return m;
}

struct outlier observations_find_outlier(const struct observations *s, double far)
{
	struct moments all = observations_moments(s);
	struct observation o;
	double value = all.mean;
	size_t run = 0;

	if (all.count <= MIN_OTHERS)
		return (struct outlier){ 0 };
	for (size_t at = 0; observations_next(s, &at, &o);) {
		if (fabs(o.runs.mean - all.mean) > fabs(value - all.mean)) {
			value = o.runs.mean;
			run = o.run;
		}
	}

	/* This is Grubbs's test. */
	struct moments rest = moments_without(all, (struct moments){ .count = 1, .mean = value });
	double distance = fabs(value - rest.mean);
	double error = sqrt(rest.squares / (rest.count - 1) * (1 + 1 / rest.count));
	if (distance <= far || (error > 0 && t_upper_tail(distance / error, rest.count - 1) >
						     OUTLIER_RATE / (2 * all.count)))
		return (struct outlier){ 0 };
	return (struct outlier){ .found = true, .is_group = s->members != NULL, .run = run };
}
