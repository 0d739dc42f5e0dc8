/*
 * Keeps an output from replacing a recording. The usual slip is `report --html *.fln`, where the
 * shell makes the first recording the option's value. Every output that replaces a file asks here.
 */
#pragma once

#include "format/base/string_list.h"

/* Refuses an @output that is the same file as one of @inputs. */
int guard_inputs(const char *output, const string_list *inputs, struct error *err);
/*
 * Refuses an @output that is a recording or a database, or that may hold one: a compressed file,
 * an archive, or a file that cannot be read. "-", a device and a pipe replace nothing, and pass.
 */
int guard_recordings(const char *output, struct error *err);

static inline int guard_output(const char *output, const string_list *inputs, struct error *err)
{
	return guard_inputs(output, inputs, err) < 0 ? -1 : guard_recordings(output, err);
}
