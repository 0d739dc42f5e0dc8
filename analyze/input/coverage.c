/*
 * Each CPU's ring wraps by itself, so a capture may begin later on one CPU than on another, often
 * with no mark or count that says so. The covered window starts at the first event of the last
 * such CPU. A CPU that merely had nothing to say must not shrink the window.
 *
 * The capture's own evidence decides where there is any. Otherwise a CPU is late only if
 *
 *  - it looks full: a wrapped ring holds about as much as any other of its instance, and a file
 *    limited by `trace-cmd record -m` at least half as much. It needs a third of the fullest
 *    one's size, which leaves room for partly filled pages;
 *  - it has MIN_EVENTS events, enough to show how long its silences are; and
 *  - the silence before its first event is SILENCE_FACTOR times the longest between its events.
 *
 * A nearly idle CPU fails the first two, and one that started with the others fails the third.
 * Without evidence, a CPU that is silent at first and then busy to the end cannot be told from a
 * wrapped one. It counts as late, which shortens the window but makes no figure wrong.
 */
#include "analyze/input/coverage.h"

#define FULLNESS_DIVISOR 3
#define MIN_EVENTS 100
#define SILENCE_FACTOR 2

static bool looks_full(const struct coverage_cpu *cpu, const struct coverage_cpu *cpus,
		       size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (cpus[i].instance == cpu->instance &&
		    cpus[i].size / FULLNESS_DIVISOR > cpu->size)
			return false;
	}
	return true;
}

static bool is_late(const struct coverage_cpu *cpu, const struct coverage_cpu *cpus, size_t count,
		    int64_t first_ns)
{
	if (cpu->events == 0 || cpu->first_ns == first_ns)
		return false;
	if (cpu->evidence != COVERAGE_NO_EVIDENCE)
		return cpu->evidence == COVERAGE_WRAPPED;
	return cpu->events >= MIN_EVENTS &&
	       (cpu->first_ns - first_ns) / SILENCE_FACTOR > cpu->longest_silence_ns &&
	       looks_full(cpu, cpus, count);
}

struct coverage coverage_decide(struct coverage_cpu *cpus, size_t count)
{
	struct coverage coverage = { .first_ns = RECORD_MAX_NS };

	for (size_t i = 0; i < count; i++) {
		if (cpus[i].events == 0)
			continue;
		coverage.first_ns = MIN(coverage.first_ns, cpus[i].first_ns);
		coverage.last_ns = MAX(coverage.last_ns, cpus[i].last_ns);
	}
	coverage.first_ns = MIN(coverage.first_ns, coverage.last_ns);
	coverage.start_ns = coverage.first_ns;
	for (size_t i = 0; i < count; i++) {
		cpus[i].late = is_late(&cpus[i], cpus, count, coverage.first_ns);
		if (cpus[i].late)
			coverage.start_ns = MAX(coverage.start_ns, cpus[i].first_ns);
	}
	return coverage;
}

struct record coverage_gap(const struct coverage *coverage, const struct coverage_cpu *cpu)
{
	return (struct record){
		.type = RECORD_GAP,
		.ts_ns = coverage->first_ns,
		.gap = {
			.source = bytes_of(GAP_SOURCE_START),
			.cpu = cpu->cpu,
			.to_ns = cpu->first_ns,
			.lost = UNKNOWN,
			.reason = bytes_of("this CPU's earlier events were overwritten"),
		},
	};
}
