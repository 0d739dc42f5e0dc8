/* Starts fenceline-record: the one that lies beside this program, or else the one on PATH. */
#pragma once

#include <sys/types.h>

#include "format/base/error.h"

/* Replaces this process, and @argv[0]. Returns only on failure. */
int recorder_exec(char **argv, struct error *err);
/* Runs it as a child, whose standard output becomes this process's standard input. */
int recorder_pipe_to_stdin(char **argv, pid_t *ret, struct error *err);
