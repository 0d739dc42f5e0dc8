/* What a run is called in the name of its file. */
#pragma once

#include "record/options.h"

/*
 * Appends the name of the program that the command is there to run, made safe for a file's name.
 * Without a command it is the run's name, the first process named with -p, or "fenceline".
 */
void title_append(struct buffer *out, const struct options *options);
