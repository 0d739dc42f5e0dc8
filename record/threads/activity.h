/*
 * Learns which of the machine's threads may have run, so that the others need not be read. Nothing
 * is guessed: a thread that is passed over still has the totals that were last written, so every
 * sample's interval begins at the previous poll.
 *
 * A user who may watch whole CPUs gets each context switch from perf, and then an idle thread costs
 * no system call. Otherwise each process's CPU clock is read, which is cheaper than one file of
 * /proc and speaks for all its threads.
 */
#pragma once

#include "record/system/processes.h"

struct activity;

/* @processes must have our own ids. @threads has each struct thread by tid. Both are borrowed. */
struct activity *activity_create(struct process_set *processes, struct map *threads,
				 struct error *err);
void activity_destroy(struct activity *a);

/*
 * Sets `stirred` in each thread that may have begun to run since the last call, and `stirred_poll`
 * in its process to @poll. One that was running then may be left out. Call it before the reads.
 */
int activity_mark(struct activity *a, uint64_t poll, struct error *err);
