/* Reads everything in a trace.dat but its ring pages. */
#pragma once

#include "analyze/input/tracedat/header.h"

bool tracedat_recognize(struct bytes file);
/* Fills in @h, which needs tracedat_header_deinit() even after a failure. */
int tracedat_read_metadata(struct tracedat_header *h, struct bytes file, struct error *err);
/* Unpacks h->kallsyms and h->printk_formats, which few files need. Damage leaves them empty. */
int tracedat_read_symbols(struct tracedat_header *h, struct error *err);
