/*
 * Chooses which sleeps get a stack. The kernel copies one at every context switch, before anyone
 * knows how long the sleep will be, and a long sleep matters far more than a short one.
 *
 *   a sleep of 1 ms or more           always has its stack
 *   a shorter one                     has it while there are no more than the sampling rate
 *   one that the kernel did not copy  is probed through /proc once it has lasted 4 ms
 *
 * The last kind arises while a storm of switches has made the reader pause the copying.
 */
#pragma once

#include "format/base/map.h"
#include "record/stacks/event.h"
#include "record/system/pid_space.h"

/* While sleep_filter_is_waiting(), rounds should come at least this often. */
#define SLEEP_FILTER_ROUND_NS (4 * NS_PER_MS)

/* Zeroed but for the first three, it is ready. */
struct sleep_filter {
	struct pid_space ids;
	size_t stack_bytes;
	int64_t short_period_ns; /* one short sleep is kept in each such time, on average */

	int64_t short_due_ns;
	struct map sleepers; /* by tid */
	int64_t oldest_ns;
};

void sleep_filter_deinit(struct sleep_filter *filter);

/*
 * Takes every event before @now_ns that no earlier round had, in time order. Samples that are not
 * worth their cost become STACK_IGNORED, and those from probes are pushed to @queue.
 */
int sleep_filter_round(struct sleep_filter *filter, struct stack_event *const *events, size_t count,
		       int64_t now_ns, struct buffer *queue, struct error *err);

/* Whether a later round may yet give a sample of a sleep that began at @oldest_ns or after. */
static inline bool sleep_filter_is_waiting(const struct sleep_filter *filter)
{
	return filter->sleepers.count > 0;
}
