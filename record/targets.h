/* The processes that -p names, by id or by name. */
#pragma once

#include "record/options.h"

/* Fills in `pids` from `pid_lists`, and says on standard error what each name matched. */
int targets_resolve(struct options *options, struct error *err);
