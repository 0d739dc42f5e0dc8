/* The allow-lists: names that the kernel or a driver chose, which say nothing about a user. */
#pragma once

#include "format/base/bytes.h"

/* Whether @word is among the words of @list, which are separated by spaces. */
bool vocabulary_has(const char *list, struct bytes word);

/* One of the kernel's own systems of tracepoints, as opposed to a group of probes. */
bool vocabulary_has_system(struct bytes system);
/* A tracepoint whose fields are known well enough to be sorted into safe ones and others. */
bool vocabulary_has_event(struct bytes name);
/* A perf event, unless it may be a probe, which is named after a program and its function. */
bool vocabulary_has_perf_event(struct bytes name);
/* A field of a known tracepoint that holds a plain number. */
bool vocabulary_has_number(struct bytes field);
/* The name of a GPU's driver, device or ring. Some drivers name a timeline after a process. */
bool vocabulary_has_gpu_name(struct bytes name);
