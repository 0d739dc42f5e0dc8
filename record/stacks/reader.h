/*
 * Empties the rings into one queue, in time order. A ring holds about a tenth of a second of
 * samples, and loading a large library's symbols takes longer, so a thread of its own does this
 * while the loop unwinds. Only the real part of each stack is copied.
 */
#pragma once

#include "record/stacks/event.h"
#include "record/stacks/samplers.h"

struct stack_reader;

struct stack_batch {
	struct buffer queue; /* for stack_event_pop() */
	int64_t settled_ns;  /* later batches have nothing from before this */
	bool paused; /* a storm of context switches has paused their sampling, at some time */
};

/* Starts @samplers, which only the reader may use until it is destroyed. */
struct stack_reader *stack_reader_create(struct samplers *samplers, struct error *err);
void stack_reader_destroy(struct stack_reader *reader);

/* It is readable while the queue is long. */
int stack_reader_fd(const struct stack_reader *reader);
/* Replaces @batch with all that has happened since the last call. */
int stack_reader_take(struct stack_reader *reader, struct stack_batch *batch, struct error *err);
/*
 * Says that the main stack of @pid began at @base, as of @ts_ns. Above that lie only its arguments,
 * its environment and padding, which are most of a typical sample and need not be copied.
 */
void stack_reader_set_base(struct stack_reader *reader, pid_t pid, uint64_t base, int64_t ts_ns);
/* Ends the sampling. The next batch is the last. */
void stack_reader_stop(struct stack_reader *reader);
