/*
 * Text that was pasted from a web page has non-breaking spaces where the tracer printed spaces.
 * Parsed lines borrow from the file, so such a file is read through a copy that has plain ones.
 */
#pragma once

#include "analyze/input/mapping.h"
#include "analyze/input/text/line.h"
#include "format/base/buffer.h"

/* Whether @text, parsed as @line, has a non-breaking space anywhere but in a marker's own words. */
bool spaces_are_pasted(struct bytes text, const struct text_line *line);
/* Appends @text to @out with plain spaces. */
void spaces_append_plain(struct buffer *out, struct bytes text);
/* Maps such a copy of all @file, from a temporary file. The caller unmaps it. */
int spaces_map_plain(struct mapping *file, struct mapping *ret, struct error *err);
