/* A temporary copy of the hook's folder, for when the command cannot load it from where it is. */
#pragma once

#include "format/base/error.h"

/* Returns the copy's path, for hook_copy_destroy(). Every user can read it, and only we write. */
char *hook_copy_create(const char *folder, struct error *err);
void hook_copy_destroy(char *copy);
