/* A small text file that a person wrote, such as SQL or a comparison's settings. */
#pragma once

#include "format/base/buffer.h"

/*
 * Reads @path, or standard input for "-". UTF-16 becomes UTF-8, and a byte order mark is dropped.
 */
int saved_text_load(const char *path, struct buffer *ret, struct error *err);
