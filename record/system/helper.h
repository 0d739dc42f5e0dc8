/* What the recorder's small helper processes have in common. */
#pragma once

#include <stddef.h>

/*
 * For a new child: puts it out of reach of what is sent to the recorder's process group or to its
 * name, blocks every signal, and closes all descriptors below @fd_limit but those in @kept. It
 * makes only system calls, as the child of a threaded process must.
 */
void helper_detach(const char *name, const int *kept, size_t count, int fd_limit);
