/* A small text file that a person wrote, such as SQL or a comparison's settings. */
#pragma once

#include "format/base/buffer.h"

/* Reads @path, or standard input for "-", as UTF-8 without a byte order mark. */
int user_text_load(const char *path, struct buffer *ret, struct error *err);
