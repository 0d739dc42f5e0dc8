/* Starts fenceline-record: the one that lies beside this program, or else the one on PATH. */
#pragma once

#include "format/error.h"

/* Replaces this process, and @argv[0]. Returns only on failure. */
int recorder_exec(char **argv, struct error *err);
