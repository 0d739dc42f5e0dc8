/* The letters that the kernel prints for the prev_state of a sched_switch event. */
#pragma once

#include "format/base/buffer.h"

#define TASK_STATE_BITS 16

/* Zeroed, it stands for a kernel whose own table is unknown. */
struct task_states {
	char letters[TASK_STATE_BITS]; /* by the number of the bit; 0 where it has none */
	bool is_before_4_14;
};

/* Takes the kernel's table from @format, if that is the format of sched_switch and has one. */
void task_states_learn(struct task_states *states, struct bytes format);
/* Takes the kernel's release, such as "4.9.337-perf", for an input that may lack the table. */
void task_states_learn_release(struct task_states *states, struct bytes release);
/* Appends "R", "R+", "S", "D|K" or the like. */
void task_states_append(const struct task_states *states, uint64_t bits, struct buffer *out);
