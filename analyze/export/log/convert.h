/* Writes any recording as a log. What a damaged one has lost stays marked as a gap. */
#pragma once

#include "analyze/export/anonymize/anonymizer.h"
#include "analyze/runs/recordings.h"

/* Converts the first of @from. @path may be "-", and @anonymize may be NULL. */
int convert_recording(const struct recordings *from, const struct time_window *window,
		      const struct anonymize_options *anonymize, const char *path,
		      struct error *err);
