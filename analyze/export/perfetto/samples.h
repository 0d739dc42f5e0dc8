/* Stack samples as Perfetto's PerfSample packets, from which its UI draws flame graphs. */
#pragma once

#include "analyze/export/call_lists.h"
#include "analyze/export/perfetto/writer.h"

/* Zeroed, it is empty. */
struct perfetto_samples {
	struct call_lists stacks;
	struct map mappings, frames, callstacks; /* those that have been written */
};

void perfetto_samples_deinit(struct perfetto_samples *s);
/* Writes whatever of its stack is new, and the sample. Its ids must be positive. */
void perfetto_sample(struct perfetto_writer *w, struct perfetto_samples *s,
		     const union stack_samples_row *sample);
