/* Runs the recorder, and prints its samples in one of pcm-raw's layouts as they arrive. */
#pragma once

#include "analyze/export/pcm/layout.h"
#include "format/base/string_list.h"

struct pcm_live {
	string_list recorder; /* its command line, which ends with NULL */
	bool only_prints;     /* the recorder counts nothing, and prints text */
	char **program;	      /* what the recorder runs, or NULL */
	struct pcm_layout layout;
	uint64_t rounds; /* 0 for no limit */

	const char *table_path;	     /* where the samples go; NULL for standard output */
	const char *all_output_path; /* where all other output goes too, or NULL */
	bool silent;
};

/* It redirects this process's standard input and outputs for good. */
int pcm_live_execute(const struct pcm_live *live, struct error *err);
