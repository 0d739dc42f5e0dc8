/* What is stored about a run: the machine, the command, the name and the labels. */
#pragma once

#include "record/source.h"

/* Writes RECORD_INFO and RECORD_LABEL records. Whatever cannot be read is left out. */
void run_info_write(const struct source_host *host);
/* Adds one fact about the run. An empty value is left out. */
void run_info_put(const struct source_host *host, const char *key, struct bytes value);
void run_info_put_number(const struct source_host *host, const char *key, int64_t value);
