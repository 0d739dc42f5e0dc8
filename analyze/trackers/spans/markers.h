/* Spans that programs write as markers. */
#pragma once

#include "analyze/trackers/spans/open.h"

/* Does nothing unless @marker begins or ends a span, or is a whole one. */
int spans_take_marker(struct spans *s, const struct marker_fact *marker, struct error *err);
