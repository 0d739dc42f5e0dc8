/*
 * Counters and registers arranged as pcm-raw arranges them: kinds of PMU, each with its events and
 * its units (CPUs, boxes or devices), and a cell for each pair that was recorded.
 */
#pragma once

#include "analyze/rows/rows.h"
#include "format/base/buffer.h"
#include "format/base/map.h"

struct pcm_unit {
	char *instance;
	int64_t cpu; /* UNKNOWN unless the unit is a CPU */
	int64_t socket;
	size_t number; /* among the family's units in its socket */
};

struct pcm_event {
	char *name;
	int64_t group;
	bool fixed;
};

struct pcm_family {
	char *name;
	ARRAY(struct pcm_unit) units;
	ARRAY(struct pcm_event) events; /* the fixed ones first */
};

struct pcm_cell {
	double sum; /* of the parts that are not integers */
	uint64_t count;
	size_t filled; /* parts that have come in this sample */
	bool unknown;
};

/* Zeroed, it is empty. */
struct pcm_table {
	ARRAY(struct pcm_family) families; /* in alphabetical order */
	struct map cells;
	struct map cells_of_series;
	struct map series_counts; /* by group */
	int64_t group_count;
};

void pcm_table_deinit(struct pcm_table *t);
int pcm_table_define(struct pcm_table *t, const union series_row *series, struct error *err);

/* How many series are sampled at the end of @group's turn. */
size_t pcm_table_expected(const struct pcm_table *t, int64_t group);
void pcm_table_clear(struct pcm_table *t);
/*
 * Adds a sample, unless its series is unknown or not sampled in @group's turn; says whether it did.
 */
bool pcm_table_fill(struct pcm_table *t, int64_t group, struct value name, struct value source,
		    struct value instance, struct value value);
/* NULL if the event is not recorded on that unit. */
const struct pcm_cell *pcm_table_cell(const struct pcm_table *t, const struct pcm_family *family,
				      const struct pcm_event *event, const struct pcm_unit *unit);
