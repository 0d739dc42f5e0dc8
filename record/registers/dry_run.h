/* What --dry-run says about a register. */
#pragma once

#include "record/event_names/plan.h"

/*
 * Prints one tab-separated line: name, kind, config, config1, then the type and the other terms.
 * Opens nothing. Errors name the event and its origin.
 */
int registers_dry_run(const struct planned_event *event, FILE *out, struct error *err);
