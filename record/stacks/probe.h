/* Takes the stack of a thread that is asleep, from outside and without stopping it. */
#pragma once

#include "record/stacks/event.h"
#include "record/system/pid_space.h"

/*
 * Completes @sample, which names the thread, and pushes it to @queue. False if the thread runs, or
 * if this user may not trace it. The caller must make sure that it did not wake meanwhile.
 */
bool probe_thread(struct pid_space ids, size_t stack_bytes, struct stack_event sample,
		  struct buffer *queue);
