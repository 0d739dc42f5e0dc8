/* Where the base stands when the new runs are made. For a steady base, that is its mean. */
#pragma once

#include "analyze/stats/observations.h"

struct level {
	double worst;	/* a regression is measured from here */
	double best;	/* and a pass from here */
	double weight;	/* the variance of the level, as a share of that of one observation */
	double squares; /* of the observations around the fit */
	double freedom;
	double drift; /* the worsening from the first observation to the last, or 0 if steady */
};

struct level level_of_steady(struct moments base);
/*
 * Fits a line and a step to @base, and takes the closer fit if it is significant. @new_count
 * observations follow the base. A line must move the level by @least_shift, and a step must be
 * larger than @least_step.
 */
struct level level_fit(const struct observations *base, double new_count, double least_shift,
		       double least_step);
