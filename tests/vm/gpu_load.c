/*
 * Puts load on the simulated GPU, in a guest. Each argument describes one process:
 *
 *     gpu_load name=game,jobs=90,rate=90,us=7000,wait name=copy,ring=sdma0,after=game
 *
 *     name=NAME     the process's name
 *     thread=NAME   submit from a second thread of this name
 *     jobs=N        how many jobs, by default 1
 *     rate=N        jobs a second, by default 1000
 *     us=N          how long each executes, by default 100
 *     vary=N        up to this many percent longer or shorter
 *     device=N      0 or 1
 *     ring=NAME     gfx_0.0.0 (the default), comp_1.0.0 or sdma0
 *     after=NAME    each job depends on the latest of that process, which is described earlier
 *     late          the driver adds that dependency late, as amdgpu does for its own resources
 *     delay=N       begin after this many milliseconds
 *     quit          exit after the last submission, so that the kernel kills what stays queued
 *     wait          wait for each job, not only for the last
 *     kernel        submit as the driver does for itself, without amdgpu_cs_ioctl
 *     hang          the last job never completes, and is not waited for
 *     marker=FILE   write "frame N" there before each job; FILE may be a glob
 */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "record/system/clock.h"
#include "tests/vm/module/interface.h"

struct process {
	const char *name, *thread, *marker;
	uint32_t jobs, rate, duration_us, vary_percent, delay_ms;
	bool wait, hang, quit;
	struct gpu_request request;
};

static uint32_t parse_number(const char *text)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (end == text || *end || value > UINT32_MAX)
		errx(2, "'%s' is not a number", text);
	return (uint32_t)value;
}

static uint32_t find_ring(const char *name)
{
	static const char *const names[GPU_RINGS] = GPU_RING_NAMES;

	for (uint32_t i = 0; i < GPU_RINGS; i++) {
		if (strcmp(names[i], name) == 0)
			return i;
	}
	errx(2, "there is no ring '%s'", name);
}

static uint32_t find_process(const struct process *all, uint32_t count, const char *name)
{
	for (uint32_t i = 0; i < count; i++) {
		if (strcmp(all[i].name, name) == 0)
			return i;
	}
	errx(2, "no earlier process is named '%s'", name);
}

static void parse_setting(struct process *all, uint32_t index, char *text)
{
	struct process *p = &all[index];
	const char *key = strsep(&text, "=");
	const char *value = text ? text : "";

	if (strcmp(key, "name") == 0)
		p->name = value;
	else if (strcmp(key, "thread") == 0)
		p->thread = value;
	else if (strcmp(key, "jobs") == 0)
		p->jobs = parse_number(value);
	else if (strcmp(key, "rate") == 0)
		p->rate = parse_number(value);
	else if (strcmp(key, "us") == 0)
		p->duration_us = parse_number(value);
	else if (strcmp(key, "vary") == 0)
		p->vary_percent = parse_number(value);
	else if (strcmp(key, "device") == 0)
		p->request.device = parse_number(value);
	else if (strcmp(key, "ring") == 0)
		p->request.ring = find_ring(value);
	else if (strcmp(key, "after") == 0)
		p->request.after_slot = find_process(all, index, value);
	else if (strcmp(key, "late") == 0)
		p->request.flags |= GPU_JOB_LATE_DEPENDENCY;
	else if (strcmp(key, "delay") == 0)
		p->delay_ms = parse_number(value);
	else if (strcmp(key, "quit") == 0)
		p->quit = true;
	else if (strcmp(key, "wait") == 0)
		p->wait = true;
	else if (strcmp(key, "kernel") == 0)
		p->request.flags |= GPU_JOB_KERNEL;
	else if (strcmp(key, "hang") == 0)
		p->hang = true;
	else if (strcmp(key, "marker") == 0)
		p->marker = value;
	else
		errx(2, "there is no setting '%s'", key);
}

static void parse_process(struct process *all, uint32_t index, char *text)
{
	all[index] = (struct process){
		.name = "gpu_load",
		.jobs = 1,
		.rate = 1000,
		.duration_us = 100,
		.request = { .slot = index, .after_slot = GPU_NO_SLOT },
	};
	while (text)
		parse_setting(all, index, strsep(&text, ","));
	if (!all[index].rate || all[index].vary_percent > 100)
		errx(2, "%s: rate must be above 0, and vary at most 100", all[index].name);
}

static int open_first(const char *pattern)
{
	AUTO(globfree) glob_t found = { 0 };
	int fd = open(glob(pattern, 0, NULL, &found) ? pattern : found.gl_pathv[0], O_WRONLY);

	if (fd < 0)
		err(1, "cannot open %s", pattern);
	return fd;
}

static void sleep_until(int64_t time_ns)
{
	struct timespec time = { time_ns / NS_PER_S, time_ns % NS_PER_S };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static void *submit_jobs(void *argument)
{
	const struct process *p = argument;
	struct gpu_request request = p->request;
	unsigned short seed[3] = { 1, 2, (unsigned short)request.slot };

	sleep_until(clock_now_ns() + p->delay_ms * NS_PER_MS);

	AUTO_CLOSE int gpu = open_first("/dev/" GPU_NAME);
	AUTO_CLOSE int marker = p->marker ? open_first(p->marker) : -1;
	int64_t next_ns = clock_now_ns();

	if (p->thread)
		prctl(PR_SET_NAME, p->thread);
	for (uint32_t i = 1; i <= p->jobs; i++) {
		double percent = 100 + p->vary_percent * (2 * erand48(seed) - 1);
		bool hang = p->hang && i == p->jobs;

		sleep_until(next_ns);
		request.duration_ns = (uint64_t)(p->duration_us * 1000.0 * percent / 100);
		request.flags |= hang ? GPU_JOB_HANG : 0;
		if (p->marker && dprintf(marker, "frame %u\n", i) < 0)
			err(1, "cannot write to %s", p->marker);
		if (ioctl(gpu, GPU_SUBMIT, &request) < 0)
			err(1, "%s cannot submit a job", p->name);
		if (p->quit && i == p->jobs)
			_exit(0);
		if (!hang && (p->wait || i == p->jobs) &&
		    ioctl(gpu, GPU_WAIT, (unsigned long)request.slot) < 0)
			err(1, "%s cannot wait for a job", p->name);

		/* Like a game after a late frame, it does not hurry to catch up. */
		int64_t now_ns = clock_now_ns();

		next_ns += NS_PER_S / p->rate;
		if (next_ns < now_ns)
			next_ns = now_ns;
	}
	return NULL;
}

static int run_process(struct process *p)
{
	pthread_t thread;

	prctl(PR_SET_NAME, p->name);
	if (!p->thread)
		submit_jobs(p);
	else if (pthread_create(&thread, NULL, submit_jobs, p) || pthread_join(thread, NULL))
		errx(1, "cannot run the thread %s", p->thread);
	return 0;
}

int main(int argc, char **argv)
{
	struct process all[GPU_SLOTS];
	uint32_t count = (uint32_t)argc - 1;
	bool failed = false;

	if (count < 1 || count > GPU_SLOTS)
		errx(2, "describe 1 to %d processes, as tests/vm/gpu_load.c explains", GPU_SLOTS);
	for (uint32_t i = 0; i < count; i++)
		parse_process(all, i, argv[i + 1]);
	for (uint32_t i = 0; i < count; i++) {
		pid_t child = fork();

		if (child < 0)
			err(1, "cannot start %s", all[i].name);
		if (child == 0)
			return run_process(&all[i]);
	}
	for (int status; wait(&status) > 0;)
		failed |= status != 0;
	return failed;
}
