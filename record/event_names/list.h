/* --list and --dry-run: what events there are, and what they stand for. Nothing is opened. */
#pragma once

#include "record/options.h"

int events_list(const struct options *options, FILE *out, struct error *err);
int events_dry_run(const struct options *options, FILE *out, struct error *err);
