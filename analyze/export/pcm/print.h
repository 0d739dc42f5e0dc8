/* The text of pcm-raw's layouts. docs/pcm-raw.md shows each. */
#pragma once

#include "analyze/export/pcm/layout.h"
#include "analyze/export/pcm/table.h"

struct pcm_page {
	const struct pcm_table *table;
	struct pcm_layout layout;
	const union polls_row *poll;
	struct buffer *out;
};

void pcm_print_header(const struct pcm_page *page);
void pcm_print_sample(const struct pcm_page *page, bool round_ends);
