/* Which events are counted, and where: the options and the plan, as open counters. */
#pragma once

#include "record/counters/set.h"
#include "record/event_names/catalog.h"
#include "record/source.h"

#define COUNTERS_NAME GAP_SOURCE_COUNTERS

struct counter_choice {
	struct event_catalog catalog;
	event_specs specs;
	counter_places places;
	struct counter_set set;
};

/*
 * Opens the counters, which may be none, and defines a series for each. @choice starts zeroed.
 * Call counter_choice_deinit() after a failure too.
 */
int counter_choice_init(struct counter_choice *choice, const struct source_host *host,
			struct error *err);
void counter_choice_deinit(struct counter_choice *choice);

/* For --check. */
void counter_choice_check(const struct options *options, FILE *out);
