/*
 * A stand-in for an amdgpu ring, for machines without one. tests/support/standin.py turns the
 * probe_* functions into trace events with uprobes.
 *
 * Each client is a process whose second thread submits jobs. A scheduler thread hands them over in
 * order, two at a time, to a ring thread that "executes" by sleeping. For a job of context C:
 *
 *	submitter	amdgpu_cs_ioctl		C
 *	scheduler	amdgpu_sched_run_job	C
 *	scheduler	fence_signaled		C - 1, driver drm_sched: handed over, not finished
 *	ring		fence_signaled		the ring's own context, driver amdgpu
 *	ring		fence_signaled		C, driver drm_sched: finished
 *
 * The scheduler's events of Linux 6.17 (queue, add_dep, run, done) have probes of their own beside
 * these. Each --device has its own scheduler and ring, and every ring is called gfx.
 *
 * --log writes the truth as CSV: each job, with clock readings from either side of its events.
 */
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "format/base/util.h"

#define MAX_CLIENTS 8
#define MAX_DEVICES 2
#define RING_SLOTS 2
#define RING_CONTEXT 1
#define FIRST_CONTEXT 101

#define USAGE                                                                             \
	"usage: standin_gpu [--log FILE] CLIENT [--next CLIENT]...\n"                     \
	"       standin_gpu --probes\n"                                                   \
	"CLIENT: [--name NAME] [--jobs N] [--duration-us N] [--rate PER_SECOND]\n"        \
	"        [--first-seqno N] [--device 0|1] [--wide] [--chain]\n"                   \
	"Rate 0 submits all at once. --wide puts the context and client id above 2^63.\n" \
	"--chain makes each job depend on the client's previous one."

/* What a probe's first argument points at. tests/support/standin.py has the offsets. */
struct event {
	uint64_t job_id;
	uint64_t context;
	uint64_t seqno;
	char timeline[16];
	char driver[16];
	char device[16];
	uint64_t client_id;
	uint64_t on_seqno; /* of the dependency, in the same context */
	uint32_t count;
};

/* An event happened between these two times. */
struct moment {
	int64_t before_ns, after_ns;
};

struct client {
	struct gpu *gpu;
	const char *name;
	uint64_t context, id;
	uint32_t device, first_seqno;
	bool chain;
	uint32_t job_count, duration_us, rate;
};

struct job {
	const struct client *client;
	uint32_t seqno;
	pid_t pid, tid;
	struct moment submit, run, done;
};

/* Shared among the processes. Jobs stand in the order of submission. */
struct gpu {
	sem_t submit_lock, queued, free_slots, on_ring;
	uint32_t device;
	size_t submitted, job_count;
	struct job jobs[];
};

struct options {
	const char *log;
	bool list_probes;
	struct client clients[MAX_CLIENTS];
	size_t client_count;
};

typedef void probe_function(const struct event *event);

/* The comment in the assembly keeps identical functions from being merged. */
#define DEFINE_PROBE(name)                                                     \
	static __attribute__((noinline)) void name(const struct event *event)  \
	{                                                                      \
		__asm__ volatile("/* " #name " */" : : "r"(event) : "memory"); \
	}

DEFINE_PROBE(probe_submit)
DEFINE_PROBE(probe_run)
DEFINE_PROBE(probe_fence)
DEFINE_PROBE(probe_sched_queue)
DEFINE_PROBE(probe_sched_add_dep)
DEFINE_PROBE(probe_sched_run)
DEFINE_PROBE(probe_sched_done)

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static void sleep_until(int64_t ns)
{
	struct timespec until = { (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };

	while (now_ns() < ns)
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

static void take(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		continue;
}

/* @probe is volatile so that the compiler calls the function itself, never a specialised copy. */
static struct moment emit(probe_function *volatile probe, struct event event)
{
	int64_t before_ns = now_ns();

	probe(&event);
	return (struct moment){ before_ns, now_ns() };
}

static struct event finished_fence(const struct gpu *gpu, const struct job *job)
{
	struct event event = { .job_id = (uint64_t)(job - gpu->jobs) + 1,
			       .context = job->client->context,
			       .seqno = job->seqno,
			       .timeline = "gfx",
			       .driver = "drm_sched",
			       .client_id = job->client->id,
			       .on_seqno = job->seqno - 1,
			       .count = 1 };

	snprintf(event.device, sizeof(event.device), "0000:%02x:00.0", (uint8_t)(gpu->device + 3));
	return event;
}

/* The driver's and the scheduler's event for one step, in the kernel's order. */
static struct moment emit_both(probe_function *first, probe_function *second, struct event event)
{
	int64_t before_ns = emit(first, event).before_ns;

	return (struct moment){ before_ns, emit(second, event).after_ns };
}

static void *submit_jobs(void *argument)
{
	const struct client *client = argument;
	struct gpu *gpu = client->gpu;
	int64_t start_ns = now_ns();
	char name[16];

	snprintf(name, sizeof(name), "%.11s:cs0", client->name);
	prctl(PR_SET_NAME, name);
	for (uint32_t i = 0; i < client->job_count; i++) {
		if (client->rate)
			sleep_until(start_ns + i * NS_PER_S / client->rate);
		take(&gpu->submit_lock);
		struct job *job = &gpu->jobs[gpu->submitted++];

		*job = (struct job){ .client = client,
				     .seqno = client->first_seqno + i,
				     .pid = getpid(),
				     .tid = gettid() };
		job->submit = emit_both(probe_submit, probe_sched_queue, finished_fence(gpu, job));
		if (client->chain && i)
			emit(probe_sched_add_dep, finished_fence(gpu, job));
		sem_post(&gpu->queued);
		sem_post(&gpu->submit_lock);
	}
	return NULL;
}

static void *schedule_jobs(void *argument)
{
	struct gpu *gpu = argument;

	prctl(PR_SET_NAME, "gfx");
	for (struct job *job = gpu->jobs; job < gpu->jobs + gpu->job_count; job++) {
		take(&gpu->queued);
		take(&gpu->free_slots);
		struct event fence = finished_fence(gpu, job);

		job->run = emit_both(probe_sched_run, probe_run, fence);
		fence.context--;
		emit(probe_fence, fence);
		sem_post(&gpu->on_ring);
	}
	return NULL;
}

static void *execute_jobs(void *argument)
{
	struct gpu *gpu = argument;
	struct event hardware = { .context = RING_CONTEXT + gpu->device,
				  .timeline = "gfx",
				  .driver = "amdgpu" };

	prctl(PR_SET_NAME, "ring");
	for (struct job *job = gpu->jobs; job < gpu->jobs + gpu->job_count; job++) {
		take(&gpu->on_ring);
		sleep_until(now_ns() + job->client->duration_us * NS_PER_US);
		hardware.seqno++;
		emit(probe_fence, hardware);
		job->done = emit_both(probe_sched_done, probe_fence, finished_fence(gpu, job));
		sem_post(&gpu->free_slots);
	}
	return NULL;
}

static pthread_t start_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument))
		errx(1, "cannot start a thread");
	return thread;
}

/* The process ends with its last submission, without waiting for its jobs. */
static void start_client(struct client *client)
{
	pid_t pid = fork();

	if (pid < 0)
		err(1, "cannot start %s", client->name);
	if (pid)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, client->name);
	pthread_join(start_thread(submit_jobs, client), NULL);
	_exit(0);
}

static struct gpu *gpu_create(const struct options *options, uint32_t device)
{
	size_t count = 0;

	for (size_t i = 0; i < options->client_count; i++)
		if (options->clients[i].device == device)
			count += options->clients[i].job_count;
	struct gpu *gpu = mmap(NULL, sizeof(*gpu) + count * sizeof(struct job),
			       PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (gpu == MAP_FAILED)
		err(1, "cannot hold %zu jobs", count);
	gpu->device = device;
	gpu->job_count = count;
	sem_init(&gpu->submit_lock, true, 1);
	sem_init(&gpu->queued, true, 0);
	sem_init(&gpu->free_slots, true, RING_SLOTS);
	sem_init(&gpu->on_ring, true, 0);
	return gpu;
}

static void write_jobs(const struct gpu *gpu, FILE *log)
{
	for (const struct job *job = gpu->jobs; job < gpu->jobs + gpu->job_count; job++) {
		const struct moment moments[] = { job->submit, job->run, job->done };

		fprintf(log, "%u,%" PRIu64 ",%u,%d,%d", gpu->device, job->client->context,
			job->seqno, job->pid, job->tid);
		for (size_t i = 0; i < ARRAY_SIZE(moments); i++)
			fprintf(log, ",%" PRId64 ",%" PRId64, moments[i].before_ns,
				moments[i].after_ns);
		fputc('\n', log);
	}
}

static void write_log(struct gpu *const gpus[MAX_DEVICES], const char *path)
{
	FILE *log = fopen(path, "w");

	if (!log)
		err(1, "cannot create %s", path);
	fputs("device,context,seqno,pid,tid,submit_before,submit_after,run_before,run_after,"
	      "done_before,done_after\n",
	      log);
	for (size_t i = 0; i < MAX_DEVICES; i++)
		write_jobs(gpus[i], log);
	if (fclose(log))
		err(1, "cannot write %s", path);
}

/* Turns the address at @data into an offset in the program's file, which is the first object. */
static int to_file_offset(struct dl_phdr_info *object, size_t size __attribute__((unused)),
			  void *data)
{
	uintptr_t *address = data;

	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t within = *address - object->dlpi_addr - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && within < segment->p_filesz) {
			*address = segment->p_offset + within;
			break;
		}
	}
	return 1;
}

static void print_probe(const char *name, probe_function *probe)
{
	uintptr_t address = (uintptr_t)probe;

	dl_iterate_phdr(to_file_offset, &address);
	printf("%s %#" PRIxPTR "\n", name, address);
}

static uint32_t parse_number(const char *text)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 0);

	if (end == text || *end || value > UINT32_MAX)
		errx(2, "'%s' is not a 32-bit number", text);
	return (uint32_t)value;
}

static struct client *add_client(struct options *options)
{
	if (options->client_count == MAX_CLIENTS)
		errx(2, "at most %d clients", MAX_CLIENTS);
	uint32_t index = (uint32_t)options->client_count++;

	options->clients[index] = (struct client){ .name = "client",
						   .context = FIRST_CONTEXT + 2 * index,
						   .id = index + 1,
						   .first_seqno = 1,
						   .job_count = 100,
						   .duration_us = 500,
						   .rate = 1000 };
	return &options->clients[index];
}

static void parse_options(struct options *options, int argc, char **argv)
{
	static const struct option known[] = {
		{ "log", required_argument, NULL, 'l' },
		{ "probes", no_argument, NULL, 'p' },
		{ "next", no_argument, NULL, 'x' },
		{ "name", required_argument, NULL, 'n' },
		{ "jobs", required_argument, NULL, 'j' },
		{ "duration-us", required_argument, NULL, 'd' },
		{ "rate", required_argument, NULL, 'r' },
		{ "first-seqno", required_argument, NULL, 's' },
		{ "device", required_argument, NULL, 'g' },
		{ "wide", no_argument, NULL, 'w' },
		{ "chain", no_argument, NULL, 'c' },
		{ 0 },
	};
	struct client *client = add_client(options);

	for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
		switch (option) {
		case 'l':
			options->log = optarg;
			break;
		case 'p':
			options->list_probes = true;
			break;
		case 'x':
			client = add_client(options);
			break;
		case 'n':
			client->name = optarg;
			break;
		case 'j':
			client->job_count = parse_number(optarg);
			break;
		case 'd':
			client->duration_us = parse_number(optarg);
			break;
		case 'r':
			client->rate = parse_number(optarg);
			break;
		case 's':
			client->first_seqno = parse_number(optarg);
			break;
		case 'g':
			client->device = parse_number(optarg);
			if (client->device >= MAX_DEVICES)
				errx(2, USAGE);
			break;
		case 'w':
			client->context |= UINT64_C(1) << 63;
			client->id = -client->id;
			break;
		case 'c':
			client->chain = true;
			break;
		default:
			errx(2, USAGE);
		}
	}
	if (optind < argc)
		errx(2, USAGE);
}

int main(int argc, char **argv)
{
	struct options options = { 0 };

	parse_options(&options, argc, argv);
	if (options.list_probes) {
		print_probe("submit", probe_submit);
		print_probe("run", probe_run);
		print_probe("fence", probe_fence);
		print_probe("sched_queue", probe_sched_queue);
		print_probe("sched_add_dep", probe_sched_add_dep);
		print_probe("sched_run", probe_sched_run);
		print_probe("sched_done", probe_sched_done);
		return 0;
	}

	struct gpu *gpus[MAX_DEVICES];
	pthread_t threads[2 * MAX_DEVICES];
	size_t thread_count = 0;

	for (uint32_t i = 0; i < MAX_DEVICES; i++)
		gpus[i] = gpu_create(&options, i);
	for (size_t i = 0; i < options.client_count; i++) {
		options.clients[i].gpu = gpus[options.clients[i].device];
		start_client(&options.clients[i]);
	}
	for (size_t i = 0; i < MAX_DEVICES; i++) {
		if (!gpus[i]->job_count)
			continue;
		threads[thread_count++] = start_thread(schedule_jobs, gpus[i]);
		threads[thread_count++] = start_thread(execute_jobs, gpus[i]);
	}
	for (int status; wait(&status) > 0;)
		if (status)
			errx(1, "a client failed");
	for (size_t i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	if (options.log)
		write_log(gpus, options.log);
	return 0;
}
