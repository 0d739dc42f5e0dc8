/*
 * Prints one run's counters and registers in pcm-raw's layouts, each sample as soon as it is whole.
 */
#pragma once

#include <stdio.h>

#include "analyze/export/pcm/layout.h"
#include "analyze/export/pcm/table.h"

struct pcm_sink {
	struct row_sink sink;
	struct pcm_layout layout;
	FILE *out;
	/* Optional. Called after each round of all groups; printing stops when it returns false. */
	bool (*round_done)(void *context);
	void *context;

	struct pcm_table table;
	union polls_row poll; /* of the sample being gathered */
	bool gathering;
	size_t missing; /* series that it still lacks */
	bool has_header;
	bool has_round;
	bool stopped;
};

void pcm_sink_init(struct pcm_sink *pcm, struct pcm_layout layout, FILE *out);
void pcm_sink_deinit(struct pcm_sink *pcm);
