/* Other people's text inside Markdown. */
#pragma once

#include "format/base/buffer.h"

/* Appends @text so that it stays text, in a paragraph or a table's cell, and mentions nobody. */
void markdown_append(struct buffer *out, struct bytes text);
