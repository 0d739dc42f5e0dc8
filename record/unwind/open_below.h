#pragma once

/*
 * Opens @path for reading as if @root_fd were the root. Returns -1 for anything but a regular file:
 * the path may be an untrusted user's, and opening a device or a FIFO can block or have effects.
 */
int open_regular_below(int root_fd, const char *path);
