/* Other people's text inside XML or HTML. */
#pragma once

#include "format/base/buffer.h"

/* Appends @text so that it stays text, between tags or in a quoted attribute. */
void markup_append(struct buffer *out, struct bytes text);
