/* The options of pcm-raw that choose how samples are printed. */
#pragma once

#include "format/base/bytes.h"

struct pcm_layout {
	bool transposed; /* forced when groups take turns */
	bool extended;
	bool single_header;
	bool separators;
	bool json;
	bool tabs;
	bool group_digits;
	const char *cpus; /* a comma list: print core events only for these */
};

/* Applies one of pcm-raw's layout flags, given without its dash. False if it is not one. */
bool pcm_layout_set(struct pcm_layout *layout, struct bytes flag);
