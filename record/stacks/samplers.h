/*
 * The perf events that take samples, and their rings. An inherited event gets a ring only if it is
 * bound to a CPU, so each CPU has one for running threads and their mappings. Where the kernel
 * permits, it has a second for context switches, so that a storm of those costs no other sample.
 */
#pragma once

#include "record/event_names/event.h"
#include "record/perf/cpu_watch.h"
#include "record/perf/ring.h"
#include "record/system/processes.h"

typedef ARRAY(int) fd_list;

struct sampler {
	int cpu;
	bool of_switches;
	int fd; /* owns the ring, and can be polled: it is the recorder's, so it never hangs up */
	struct perf_ring ring;
	fd_list sampling;  /* the events that copy stacks */
	fd_list switching; /* those that only report context switches */

	/* Only when whole CPUs are sampled. */
	struct cpu_watch watch;
	bool away;
	bool was_online;
};

/* What to sample: @pids if there are any, or else every CPU if @all, or else @command. */
struct sampler_request {
	const struct event_spec *spec;
	uint64_t rate_hz;
	bool all;
	const pid_t *pids;
	size_t pid_count;
	pid_t command; /* sampling begins at its exec */
	struct pid_space ids;
};

struct samplers {
	struct sampler_request request;
	ARRAY(struct sampler) all;
	size_t stack_bytes;  /* how much of a running thread's stack a sample holds */
	bool kernel_refused; /* so there are neither samples in the kernel nor blocked ones */
	bool may_miss_threads;
};

/* Opens everything, stopped. Call samplers_deinit() after a failure too. */
int samplers_init(struct samplers *samplers, const struct sampler_request *request,
		  struct error *err);
void samplers_deinit(struct samplers *samplers);

void samplers_start(const struct samplers *samplers);
void samplers_stop(const struct samplers *samplers);
/* Stops or resumes the copying of stacks. Context switches are still reported. */
void sampler_pause(const struct sampler *sampler, bool paused);
/* Whether its CPU has been offline since the last call. Once that is back, sampling resumes. */
bool sampler_follow_cpu(struct samplers *samplers, struct sampler *sampler);

/* Whether the event's samples weigh nanoseconds of CPU time. */
bool sampler_is_clock(const struct event_spec *spec);
/* Tries to sample @tid or, if that is -1, a CPU. Returns 0 or an error number. */
int sampler_try(pid_t tid, bool kernel);
