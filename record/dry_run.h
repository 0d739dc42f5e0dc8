/* --dry-run: shows how each counter and register was understood, and opens none of them. */
#pragma once

#include "record/options.h"

int dry_run_print(const struct options *options, FILE *out, struct error *err);
