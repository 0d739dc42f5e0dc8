/*
 * A desktop on the simulated GPU and its display, in a guest with one CPU: a game that is paced
 * by vblanks, a compositor, an encoder, and processes that get in the game's way on request.
 *
 *     frame_scene FRAMES EVERY [spans|pipelined]
 *
 * The game writes "frame N" to the top-level trace_marker, and with `spans` atrace spans too. Every
 * EVERY frames (0 for never), it takes the next of plants[] to make itself late. Standard output is
 * the truth, as CSV: for each plant, a moment within the delay, its cause, its culprit, and
 * whether the frame has several jobs.
 *
 * With `pipelined`, two frames are in flight: the game prepares a frame while the GPU executes the
 * one before. It takes only the plants that delay a job, and each makes the next frame late.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/system/clock.h"
#include "tests/vm/module/interface.h"

#define MARKER_FILE "/sys/kernel/tracing/trace_marker"

enum ring {
	GFX,
	COMPUTE,
	COPY,
	NO_RING
};

/* Each has the slot of that number for jobs on request, and ACTORS later for its steady ones. */
enum actor {
	GAME,
	COMPOSITOR,
	ENCODER,
	STREAMER,
	PHYSICS,
	COMPILER,
	INDEXER,
	AUDIO,
	ACTORS
};

static const struct role {
	const char *name;
	enum ring ring; /* where it works on request; with none, on the CPU */
	int priority;	/* real-time, for that work */
	uint32_t steady_us;
	enum ring steady_ring; /* where it has a job that long after every vblank */
} roles[ACTORS] = {
	[GAME] = { "game" },
	[COMPOSITOR] = { "compositor", GFX, 20, 800, GFX },
	[ENCODER] = { "encoder", GFX, 20, 2500, COMPUTE },
	[STREAMER] = { "streamer", COPY, 20 },
	[PHYSICS] = { "physics", COMPUTE, 20 },
	[COMPILER] = { "compiler", NO_RING, 30 },
	[INDEXER] = { "indexer", NO_RING, 30 },
	[AUDIO] = { "audio", NO_RING, 20 },
};

enum trouble {
	NONE,
	COMPUTES,
	SLEEPS,
	DRAWS_MORE,
	DRAWS_TWICE,
	IS_PREEMPTED,
	WAKES_LATE, /* the CPU is taken at the vblank, before the marker is written */
	QUEUES,
	DEPENDS,
};

static const struct plant {
	enum trouble trouble;
	const char *cause;
	enum actor culprit; /* GAME for nobody else */
} plants[] = {
	{ QUEUES, "gpu_contention", ENCODER },
	{ COMPUTES, "cpu", GAME },
	{ DEPENDS, "dependency", STREAMER },
	{ IS_PREEMPTED, "cpu_contention", COMPILER },
	{ DRAWS_MORE, "gpu", GAME },
	{ QUEUES, "gpu_contention", COMPOSITOR },
	{ SLEEPS, "cpu", GAME },
	{ DEPENDS, "dependency", PHYSICS },
	{ WAKES_LATE, "cpu_contention", INDEXER },
	{ DRAWS_TWICE, "gpu", GAME },
};

struct order {
	uint32_t us;
	bool at_vblank;
};

/* Each process has a copy. */
struct scene {
	enum actor self;
	int gpu, marker;
	int sockets[ACTORS]; /* to those started earlier */
	unsigned long frames, every;
	bool spans, is_pipelined;
	const struct plant *in_flight; /* when pipelined, that of the frame before */
	unsigned short seed[3];
};

static long check(long result, const char *what)
{
	if (result < 0)
		err(1, "cannot %s", what);
	return result;
}

static uint32_t between(struct scene *s, uint32_t low, uint32_t high)
{
	return low + (uint32_t)(erand48(s->seed) * (high - low));
}

static void set_priority(int priority)
{
	struct sched_param param = { .sched_priority = priority };

	check(sched_setscheduler(0, priority ? SCHED_FIFO : SCHED_OTHER, &param), "set a priority");
}

static int64_t cpu_time_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* Under -icount a no-op takes the guest as long as any instruction, and the host nearly nothing. */
static void compute(uint32_t us)
{
	for (int64_t end_ns = cpu_time_ns() + us * 1000L; cpu_time_ns() < end_ns;)
		for (int i = 0; i < 200; i++)
			__asm__ volatile(".rept 250\n nop\n .endr");
}

static void submit(const struct scene *s, enum ring ring, uint32_t us, uint32_t slot,
		   uint32_t after_slot)
{
	struct gpu_request request = {
		.duration_ns = us * 1000ULL, .ring = ring, .slot = slot, .after_slot = after_slot
	};

	check(ioctl(s->gpu, GPU_SUBMIT, &request), "submit a job");
}

static void wait_for_job(const struct scene *s, unsigned long slot)
{
	check(ioctl(s->gpu, GPU_WAIT, slot), "wait for a job");
}

static void wait_for_vblank(const struct scene *s)
{
	check(ioctl(s->gpu, GPU_WAIT_VBLANK), "wait for a vblank; load the module with refresh_hz");
}

static void ask(const struct scene *s, enum actor actor, struct order order)
{
	check(write(s->sockets[actor], &order, sizeof(order)), "send an order");
}

static void *work_steadily(void *scene)
{
	struct scene *s = scene;
	const struct role *role = &roles[s->self];

	for (;;) {
		wait_for_vblank(s);
		compute(between(s, 100, 300));
		submit(s, role->steady_ring, between(s, role->steady_us * 3 / 4, role->steady_us),
		       ACTORS + s->self, GPU_NO_SLOT);
		wait_for_job(s, ACTORS + s->self);
	}
	return NULL;
}

/* Its priority makes an order take effect before the game's write() returns. */
static void serve(struct scene *s, int socket)
{
	const struct role *role = &roles[s->self];
	struct order order;
	pthread_t thread;

	if (role->steady_us && pthread_create(&thread, NULL, work_steadily, s))
		errx(1, "cannot start a thread of %s", role->name);
	set_priority(role->priority);
	while (read(socket, &order, sizeof(order)) == sizeof(order)) {
		if (order.at_vblank)
			wait_for_vblank(s);
		if (role->ring != NO_RING)
			submit(s, role->ring, order.us, s->self, GPU_NO_SLOT);
		else
			compute(order.us);
		/* A bystander, so that the culprit is not the last to run before the game. */
		if (role->ring == NO_RING && s->self != AUDIO)
			ask(s, AUDIO, (struct order){ .us = 100 });
	}
}

/* Ends the open span, and begins the next; either may be missing. */
static void next_span(const struct scene *s, bool is_open, const char *name)
{
	if (s->spans && is_open)
		check(dprintf(s->marker, "E|%d\n", getpid()), "write a marker");
	if (s->spans && name)
		check(dprintf(s->marker, "B|%d|%s\n", getpid(), name), "write a marker");
}

static void print_truth(const struct plant *plant, int64_t planted_ns)
{
	if (plant->trouble != NONE)
		printf("%lld,%s,%s,%d\n", (long long)planted_ns, plant->cause,
		       plant->culprit == GAME ? "" : roles[plant->culprit].name,
		       plant->trouble == DRAWS_TWICE);
}

static void submit_frame(const struct scene *s, const struct plant *plant, uint32_t us,
			 uint32_t extra_us, uint32_t slot)
{
	submit(s, GFX, us + (plant->trouble == DRAWS_MORE ? extra_us : 0), slot,
	       plant->trouble == DEPENDS ? plant->culprit : GPU_NO_SLOT);
	if (plant->trouble == DRAWS_TWICE)
		submit(s, GFX, extra_us, slot, GPU_NO_SLOT);
}

static void draw_frame(struct scene *s, unsigned long number, const struct plant *plant)
{
	enum trouble trouble = plant->trouble;
	uint32_t extra_us = between(s, 13000, 20000);

	check(dprintf(s->marker, "frame %lu\n", number), "write a marker");
	set_priority(0);
	next_span(s, false, "simulate");
	compute(between(s, 1500, 2500));

	int64_t planted_ns = clock_now_ns();

	if (trouble == COMPUTES)
		compute(extra_us);
	if (trouble == SLEEPS)
		usleep(extra_us);
	if (trouble == IS_PREEMPTED || trouble == QUEUES || trouble == DEPENDS)
		ask(s, plant->culprit, (struct order){ .us = extra_us });
	next_span(s, true, "draw");
	/* Lets the scheduler run what others have submitted, which fixes the order on the ring. */
	usleep(200);
	compute(between(s, 300, 600));
	submit_frame(s, plant, between(s, 4000, 6000), extra_us, GAME);
	next_span(s, true, NULL);
	wait_for_job(s, GAME);

	/* Nothing but a plant may delay the next marker. This one costs about one period. */
	set_priority(10);
	if (trouble == WAKES_LATE)
		ask(s, plant->culprit, (struct order){ between(s, 16000, 18000), true });
	wait_for_vblank(s);
	if (trouble == WAKES_LATE)
		planted_ns = clock_now_ns() - 8 * NS_PER_MS;
	print_truth(plant, planted_ns);
}

/* The CPU's 8 ms and the GPU's 12 ms fit in a period only because they overlap. */
static void draw_pipelined_frame(struct scene *s, unsigned long number, const struct plant *plant)
{
	uint32_t extra_us = between(s, 17000, 22000);

	check(dprintf(s->marker, "frame %lu\n", number), "write a marker");
	set_priority(0);
	compute(between(s, 7000, 8000));
	if (plant->trouble == QUEUES || plant->trouble == DEPENDS)
		ask(s, plant->culprit, (struct order){ .us = extra_us });
	/* As in draw_frame(), this fixes the order on the ring. */
	usleep(200);
	submit_frame(s, plant, between(s, 11500, 12500), extra_us, 2 * ACTORS + number % 2);
	if (s->in_flight) {
		wait_for_job(s, 2 * ACTORS + (number - 1) % 2);
		print_truth(s->in_flight, clock_now_ns());
	}
	s->in_flight = plant;
	set_priority(10);
	wait_for_vblank(s);
}

static const struct plant *next_plant(const struct scene *s, size_t *planted)
{
	for (;;) {
		const struct plant *plant = &plants[(*planted)++ % ARRAY_SIZE(plants)];

		if (!s->is_pipelined || plant->trouble == DRAWS_MORE ||
		    plant->trouble == DRAWS_TWICE || plant->trouble == QUEUES ||
		    plant->trouble == DEPENDS)
			return plant;
	}
}

static void *play(void *scene)
{
	static const struct plant nothing = { NONE };
	struct scene *s = scene;
	size_t planted = 0;

	prctl(PR_SET_NAME, "render");
	set_priority(10);
	/* Until the others have started. */
	for (int i = 0; i < 3; i++)
		wait_for_vblank(s);
	puts("ts_ns,cause,culprit,several_jobs");
	for (unsigned long n = 1; n <= s->frames; n++) {
		bool is_due = s->every && n % s->every == 0 && n < s->frames;
		const struct plant *plant = is_due ? next_plant(s, &planted) : &nothing;

		if (s->is_pipelined)
			draw_pipelined_frame(s, n, plant);
		else
			draw_frame(s, n, plant);
	}
	check(dprintf(s->marker, "frame %lu\n", s->frames + 1), "write a marker");
	return NULL;
}

static void become(struct scene *s, enum actor actor)
{
	prctl(PR_SET_NAME, roles[actor].name);
	s->self = actor;
	s->seed[2] = (unsigned short)actor;
	s->gpu = (int)check(open("/dev/" GPU_NAME, O_WRONLY), "open /dev/" GPU_NAME);
}

static pid_t start(struct scene *s, enum actor actor)
{
	int ends[2];

	check(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), "make a socket");

	pid_t child = (pid_t)check(fork(), "start a process");

	if (child == 0) {
		close(ends[0]);
		become(s, actor);
		serve(s, ends[1]);
		_exit(0);
	}
	close(ends[1]);
	s->sockets[actor] = ends[0];
	return child;
}

int main(int argc, char **argv)
{
	struct scene s = { .seed = { 1, 2 } };
	pid_t children[ACTORS];
	pthread_t thread;

	s.spans = argc == 4 && strcmp(argv[3], "spans") == 0;
	s.is_pipelined = argc == 4 && strcmp(argv[3], "pipelined") == 0;
	if (argc != 3 + (s.spans || s.is_pipelined))
		errx(2, "usage: frame_scene FRAMES EVERY [spans|pipelined]");
	s.frames = strtoul(argv[1], NULL, 10);
	s.every = strtoul(argv[2], NULL, 10);
	s.marker = (int)check(open(MARKER_FILE, O_WRONLY), "open " MARKER_FILE);
	for (enum actor actor = ACTORS - 1; actor > GAME; actor--)
		children[actor] = start(&s, actor);
	become(&s, GAME);
	if (pthread_create(&thread, NULL, play, &s) || pthread_join(thread, NULL))
		errx(1, "cannot run the game's thread");
	for (enum actor actor = GAME + 1; actor < ACTORS; actor++) {
		kill(children[actor], SIGTERM);
		waitpid(children[actor], NULL, 0);
	}
	return fflush(stdout) != 0;
}
