/* The text of /proc/PID/maps. */
#pragma once

#include "record/stacks/event.h"

/* Returns the file's text, which @storage holds; or nothing. @dir is as for openat(). */
struct bytes maps_read(int dir, const char *path, struct buffer *storage);
/* Takes the next well-formed line from @lines. @ret borrows from it. False at the end. */
bool maps_next(struct bytes *lines, struct stack_mapping *ret, bool *ret_executable);
