/*
 * A profile adds up the steps of a path: by what held the frame up, and within that into shares of
 * steps that are alike. Steps are alike if they blame the same process and the same family of
 * threads, whose names differ only in digits. So the workers of a pool count as one, although the
 * path goes through a different one in each frame.
 */
#pragma once

#include "analyze/trackers/path/walk.h"

/* Of one figure, in some frames. */
struct norm {
	ARRAY(int64_t) values; /* those above 0 */
	int64_t median, high;  /* the latter is the 95th percentile */
};

/* What the paths of some frames on time were like. Zeroed, it has none. */
struct usual_path {
	int64_t frames;
	struct norm holds[HOLD_COUNT];
	struct map shares;    /* of struct norm */
	struct map functions; /* see functions.c */
};

struct share {
	uint64_t key;
	const struct step *longest;
	int64_t ns, lead_in_ns;
	int64_t growth_ns; /* of `ns`, over the usual frame; it may be negative */
};

/* Zeroed, it is empty. It borrows the steps of its path. */
struct profile {
	const struct path *path;
	int64_t ns[HOLD_COUNT], lead_in_ns[HOLD_COUNT];
	struct map shares;
};

uint64_t step_key(const struct step *step);

void profile_deinit(struct profile *p);
/* @p is zeroed. Without @usual, everything counts as growth. */
int profile_init(struct profile *p, const struct path *path, const struct usual_path *usual,
		 struct error *err);
/* The share of @hold that grew most, or NULL. */
const struct share *profile_top_share(const struct profile *p, enum hold hold, bool with_lead_in);
/* A step of the thread that has most of @share. */
int profile_top_step(const struct profile *p, const struct share *share, const struct step **ret,
		     struct error *err);

void norm_deinit(struct norm *n);
int norm_add(struct norm *n, int64_t value, struct error *err);
/* Those of the @count frames that added nothing count as 0. */
void norm_summarize(struct norm *n, int64_t count);

void usual_path_deinit(struct usual_path *u);
int usual_path_add(struct usual_path *u, const struct profile *p, struct error *err);
void usual_path_summarize(struct usual_path *u);
