/* What each metric is. schemas/metrics.txt is the source, and explains the members. */
#pragma once

#include "format/base/util.h"

/* In the order in which schemas/metrics.awk prints them. */
struct metric_info {
	const char *name; /* may be a glob */
	const char *unit; /* NULL if it depends on what was recorded */
	const char *meaning;
	const char *zero_with;
	const char *per;
	const char *stage_of;
	const char *stage; /* set for a stage's mean: the middle word of its name */
	bool higher_is_better;
	bool often_zero;
	bool is_default_gate;
	bool needs_command;
	bool is_sum;
	bool was_added;
	bool is_share;
};

extern const struct metric_info metric_catalogue[];
extern const size_t metric_catalogue_size;

/* For a name that the catalogue lacks, as from a later release, an entry with nothing set. */
const struct metric_info *metric_catalogue_find(const char *name);
