/*
 * Adds up the samples of running threads, for the tables `profiles` and `function_totals`. A
 * profile is one event in the processes of one name. Samples are summed by stack as they come, and
 * each stack is walked once, at the end.
 */
#pragma once

#include "analyze/model/run.h"

/* Zeroed, it has none. */
struct profiles {
	struct map by_name;
};

void profiles_deinit(struct profiles *p);
int profiles_add(struct profiles *p, const char *process, const struct sample_fact *sample,
		 struct error *err);
int profiles_put(const struct profiles *p, struct run *run, struct error *err);
/* Puts cpu.sampled, if a CPU clock was sampled. */
int profiles_put_metric(const struct profiles *p, struct run *run, struct error *err);
