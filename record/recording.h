/* One recording, from opening the log and the sources to the closing line. */
#pragma once

#include "record/options.h"

/* Records one run. Returns the exit status, or -1. */
int recording_run(const struct options *options, struct error *err);
/* For --check: prints what each source can record. */
void recording_check(const struct options *options, FILE *out);
