/*
 * Keeps the recorders that share a directory off each other's files. A recorder claims a name
 * before it creates or replaces the file, and the kernel drops its claims when it ends.
 *
 * A claim is a read lock on one byte of the directory, at an offset that is the hash of the name.
 * So it leaves no file behind, holds for a file that does not exist yet, and is seen by users who
 * may not open the log. Where the directory cannot be locked, every claim is granted.
 */
#pragma once

#include <stdbool.h>

/* Opens the directory that @path is in. The functions below take the result, even if it is -1. */
int claims_open(const char *path);

/* Each of these goes by the last part of @path. False if another recorder has the name. */
bool claims_take(int claims, const char *path);
/* Claims the name even if another recorder has it too. */
void claims_share(int claims, const char *path);
void claims_release(int claims, const char *path);
bool claims_is_anothers(int claims, const char *path);
