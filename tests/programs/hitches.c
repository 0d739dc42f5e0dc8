/*
 * A game that makes every fourth frame late, in eight ways with two functions each.
 *
 *     hitches COUNT [pipelined]
 *
 * The thread `game` simulates, shares work with two workers, draws, and sleeps until the next frame
 * is due. When pipelined, the thread `render` draws and marks the frames, one behind `game`. The
 * disk waits use a nameless file in the working directory.
 *
 * Standard output is the truth, as CSV with a row for each hitch. ts_ns is a moment in the frame
 * that it delayed, and frame_ns is that frame's duration. held_ns is how much of the frame the
 * hitch was measured to take: on a busy machine, something else may have taken more.
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "record/hook/fenceline.h"
#include "record/system/clock.h"

#define PERIOD_NS (6 * NS_PER_MS)
#define EVERY 4
#define CALM_FRAMES 12 /* before the first hitch, and after the last */
#define MAX_HITCHES 1024
#define RIVAL_THREADS 8
#define FILE_SIZE (4 << 20)

/* Takes about @ns, and returns how much of that went the way that its kind of hitch intends. */
typedef int64_t task(int64_t ns);

struct order {
	task *run;
	int64_t ns;
};

/* A thread that takes orders. */
struct helper {
	const char *name;
	struct helper *next; /* if set, it passes its orders on, and waits */
	pthread_mutex_t
		*lock; /* if set, it answers once it holds this, and works before unlocking */
	sem_t asked, answered;
	struct order order;
	int64_t held_ns;
};

/* A process that takes orders through a pipe. */
struct server {
	const char *name;
	bool is_rival; /* it has many threads on the game's CPU, and does not answer */
	int orders[2], answers[2];
	clockid_t cpu_clock;
};

enum kind {
	OWN,
	WORKER,
	LOCK,
	PIPE,
	SLEEP,
	DISK,
	RIVAL,
	CHAIN,
	KINDS
};

struct hitch {
	enum kind kind;
	int variant;
	const char *process, *thread;
	int64_t start_ns, end_ns, held_ns;
};

static pthread_mutex_t world_lock = PTHREAD_MUTEX_INITIALIZER;
static struct helper workers[2] = { { .name = "worker-0" }, { .name = "worker-1" } };
static struct helper holders[2] = { { .name = "loader", .lock = &world_lock },
				    { .name = "collector", .lock = &world_lock } };
static struct helper decoders[2] = { { .name = "unpacker" }, { .name = "verifier" } };
static struct helper streamers[2] = { { .name = "streamer-0", .next = &decoders[0] },
				      { .name = "streamer-1", .next = &decoders[1] } };
static struct server servers[2] = { { .name = "assets" }, { .name = "scripts" } };
static struct server rivals[2] = { { .name = "compiler", .is_rival = true },
				   { .name = "indexer", .is_rival = true } };

static bool is_pipelined;
static cpu_set_t game_cpu;
static sem_t frame_ready, frame_taken;
static int disk_file;
static _Alignas(4096) char disk_buffer[FILE_SIZE];
static struct hitch hitches[MAX_HITCHES];
static int64_t marks_ns[MAX_HITCHES * EVERY + 2 * CALM_FRAMES];
static int hitch_count, frame_count;

static long check(long result, const char *what)
{
	if (result < 0)
		err(1, "cannot %s", what);
	return result;
}

static int64_t now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

/* A clock that advances while this thread neither runs nor waits for a CPU. */
static int64_t blocked_ns(void)
{
	char text[128] = "";
	int file = open("/proc/thread-self/schedstat", O_RDONLY);

	if (file < 0 || read(file, text, sizeof(text) - 1) <= 0)
		err(77, "cannot read /proc/thread-self/schedstat");
	close(file);
	return now_ns() - clock_read_ns(CLOCK_THREAD_CPUTIME_ID) -
	       strtoll(text + strcspn(text, " "), NULL, 10);
}

/* The loop is in the function itself. Its constant keeps the compiler from merging any two. */
#define COMPUTATION(name, clock)                                         \
	static __attribute__((noinline)) int64_t name(int64_t ns)        \
	{                                                                \
		int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID); \
		int64_t end_ns = clock_read_ns(clock) + ns;              \
		volatile unsigned int state = 1;                         \
                                                                         \
		while (clock_read_ns(clock) < end_ns)                    \
			for (int i = 0; i < 20000; i++)                  \
				state = state * 69069 + __LINE__;        \
		return clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;  \
	}

COMPUTATION(simulate, CLOCK_THREAD_CPUTIME_ID)
COMPUTATION(cull_scene, CLOCK_THREAD_CPUTIME_ID)
COMPUTATION(draw, CLOCK_THREAD_CPUTIME_ID)
COMPUTATION(solve_collisions, CLOCK_THREAD_CPUTIME_ID)
COMPUTATION(find_paths, CLOCK_THREAD_CPUTIME_ID)
COMPUTATION(decode_texture, CLOCK_THREAD_CPUTIME_ID)
COMPUTATION(animate_crowd, CLOCK_THREAD_CPUTIME_ID)
COMPUTATION(rebuild_index, CLOCK_THREAD_CPUTIME_ID)
COMPUTATION(compact_heap, CLOCK_THREAD_CPUTIME_ID)
COMPUTATION(convert_mesh, CLOCK_THREAD_CPUTIME_ID)
COMPUTATION(parse_script, CLOCK_THREAD_CPUTIME_ID)
COMPUTATION(inflate_chunk, CLOCK_THREAD_CPUTIME_ID)
COMPUTATION(verify_chunk, CLOCK_THREAD_CPUTIME_ID)
COMPUTATION(optimize_code, CLOCK_MONOTONIC)
COMPUTATION(hash_files, CLOCK_MONOTONIC)

/* Repeats @call until the time is over. */
#define WAIT(name, call)                                                 \
	static __attribute__((noinline)) int64_t name(int64_t ns)        \
	{                                                                \
		int64_t before_ns = blocked_ns();                        \
                                                                         \
		for (int64_t end_ns = now_ns() + ns; now_ns() < end_ns;) \
			if ((call) < 0)                                  \
				err(1, #name);                           \
		return blocked_ns() - before_ns;                         \
	}

WAIT(back_off, usleep((useconds_t)(ns / 1000)))
WAIT(poll_controller, poll(NULL, 0, (int)(ns / NS_PER_MS) + 1))
WAIT(read_level, disk_file < 0 ? 0 : pread(disk_file, disk_buffer, FILE_SIZE, 0))
WAIT(save_game, disk_file < 0 ? 0 : pwrite(disk_file, disk_buffer, FILE_SIZE, 0))

#define TASKS(a, b)    \
	{ a, b },      \
	{              \
#a, #b \
	}

static const struct {
	const char *name, *cause;
	task *tasks[2];
	const char *functions[2];
} kinds[KINDS] = {
	[OWN] = { "own", "cpu", TASKS(solve_collisions, find_paths) },
	[WORKER] = { "worker", "cpu", TASKS(decode_texture, animate_crowd) },
	[LOCK] = { "lock", "cpu", TASKS(rebuild_index, compact_heap) },
	[PIPE] = { "pipe", "dependency", TASKS(convert_mesh, parse_script) },
	[SLEEP] = { "sleep", "cpu", TASKS(back_off, poll_controller) },
	[DISK] = { "disk", "io", TASKS(read_level, save_game) },
	[RIVAL] = { "rival", "cpu_contention", TASKS(optimize_code, hash_files) },
	[CHAIN] = { "chain", "cpu", TASKS(inflate_chunk, verify_chunk) },
};

static pthread_t start_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, argument))
		errx(1, "cannot start a thread");
	return thread;
}

static void take(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		continue;
}

static void ask(struct helper *helper, struct order order)
{
	helper->order = order;
	sem_post(&helper->asked);
}

static int64_t ask_and_wait(struct helper *helper, struct order order)
{
	ask(helper, order);
	take(&helper->answered);
	return helper->held_ns;
}

static void *help(void *argument)
{
	struct helper *self = argument;

	prctl(PR_SET_NAME, self->name);
	for (;;) {
		take(&self->asked);
		if (self->lock) {
			pthread_mutex_lock(self->lock);
			sem_post(&self->answered);
		}
		self->held_ns = self->next ? ask_and_wait(self->next, self->order)
					   : self->order.run(self->order.ns);
		if (self->lock)
			pthread_mutex_unlock(self->lock);
		else
			sem_post(&self->answered);
	}
	return NULL;
}

static void start_helper(struct helper *helper)
{
	sem_init(&helper->asked, 0, 0);
	sem_init(&helper->answered, 0, 0);
	start_thread(help, helper);
}

/* A rival's order has the time to stop, since its threads begin one after another. */
static void *serve(void *argument)
{
	const struct server *self = argument;
	struct order order;

	while (read(self->orders[0], &order, sizeof(order)) == sizeof(order)) {
		int64_t held_ns = order.run(order.ns - (self->is_rival ? now_ns() : 0));

		if (!self->is_rival)
			check(write(self->answers[1], &held_ns, sizeof(held_ns)), "answer");
	}
	return NULL;
}

static void move_to_game_cpu(void)
{
	check(sched_setaffinity(0, sizeof(game_cpu), &game_cpu), "choose a CPU");
}

/* It ends when the game does, and the pipe with it. */
static void start_server(struct server *server)
{
	check(pipe(server->orders), "make a pipe");
	check(pipe(server->answers), "make a pipe");

	pid_t child = (pid_t)check(fork(), "start a process");

	if (child == 0) {
		prctl(PR_SET_NAME, server->name);
		close(server->orders[1]);
		if (server->is_rival)
			move_to_game_cpu();
		for (int i = 1; server->is_rival && i < RIVAL_THREADS; i++)
			start_thread(serve, server);
		serve(server);
		_exit(0);
	}
	close(server->answers[1]);
	if (clock_getcpuclockid(child, &server->cpu_clock))
		errx(1, "cannot read the CPU time of %s", server->name);
}

static int64_t call_server(const struct server *server, struct order order)
{
	int64_t held_ns;

	check(write(server->orders[1], &order, sizeof(order)), "send an order");
	if (read(server->answers[0], &held_ns, sizeof(held_ns)) != sizeof(held_ns))
		errx(1, "%s did not answer", server->name);
	return held_ns;
}

/* Priorities need root. Yielding to many threads keeps the game runnable, and off its CPU. */
static int64_t compete(const struct server *rival, struct order order)
{
	int64_t before_ns = clock_read_ns(rival->cpu_clock);
	struct order orders[RIVAL_THREADS];

	order.ns += now_ns();
	for (int i = 0; i < RIVAL_THREADS; i++)
		orders[i] = order;
	check(write(rival->orders[1], orders, sizeof(orders)), "send an order");
	while (now_ns() < order.ns)
		sched_yield();
	return clock_read_ns(rival->cpu_clock) - before_ns;
}

static void plant(struct hitch *hitch, int64_t ns)
{
	int variant = hitch->variant;
	struct order order = { kinds[hitch->kind].tasks[variant], ns };

	hitch->process = "";
	hitch->start_ns = now_ns();
	switch (hitch->kind) {
	case WORKER:
		hitch->thread = workers[variant].name;
		hitch->held_ns = ask_and_wait(&workers[variant], order);
		break;
	case LOCK:
		hitch->thread = holders[variant].name;
		ask(&holders[variant], order);
		take(&holders[variant].answered);
		pthread_mutex_lock(&world_lock);
		hitch->held_ns = holders[variant].held_ns;
		pthread_mutex_unlock(&world_lock);
		break;
	case PIPE:
		hitch->process = hitch->thread = servers[variant].name;
		hitch->held_ns = call_server(&servers[variant], order);
		break;
	case RIVAL:
		hitch->process = hitch->thread = rivals[variant].name;
		hitch->held_ns = compete(&rivals[variant], order);
		break;
	case CHAIN:
		hitch->thread = decoders[variant].name;
		hitch->held_ns = ask_and_wait(&streamers[variant], order);
		break;
	default:
		hitch->thread = is_pipelined ? "game" : "";
		hitch->held_ns = order.run(ns);
	}
	hitch->end_ns = now_ns();
}

/* A late frame is not made up for: the next one has a whole period. */
static void present(int frame)
{
	draw(NS_PER_MS / 2);

	int64_t due_ns = frame ? marks_ns[frame - 1] + PERIOD_NS : 0;
	struct timespec due = { due_ns / NS_PER_S, due_ns % NS_PER_S };

	if (now_ns() < due_ns)
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	marks_ns[frame] = now_ns();
	fenceline_frame();
}

static void *render(void *unused)
{
	prctl(PR_SET_NAME, "render");
	for (int frame = 0; frame < frame_count; frame++) {
		take(&frame_ready);
		sem_post(&frame_taken);
		present(frame);
	}
	return unused;
}

static void update_world(void)
{
	for (int i = 0; i < 2; i++)
		ask(&workers[i], (struct order){ cull_scene, NS_PER_MS / 3 });
	simulate(NS_PER_MS / 2);
	for (int i = 0; i < 2; i++)
		take(&workers[i].answered);
}

static void *play(void *unused)
{
	unsigned short seed[3] = { 1, 2, 3 };
	int planted = 0;

	prctl(PR_SET_NAME, "game");
	move_to_game_cpu();
	for (int frame = 0; frame < frame_count; frame++) {
		update_world();
		if (frame >= CALM_FRAMES && frame % EVERY == 0 && planted < hitch_count) {
			/* The pipeline hides one period. */
			int64_t ns = 18 * NS_PER_MS + nrand48(seed) % (14 * NS_PER_MS) +
				     (is_pipelined ? PERIOD_NS : 0);

			hitches[planted].kind = (enum kind)(planted % KINDS);
			hitches[planted].variant = planted / KINDS % 2;
			plant(&hitches[planted++], ns);
		}
		if (is_pipelined) {
			sem_post(&frame_ready);
			take(&frame_taken);
		} else {
			present(frame);
		}
	}
	return unused;
}

/* Direct I/O waits for the device. Without it there is no wait, which held_ns then shows. */
static void open_disk_file(void)
{
	memset(disk_buffer, 1, FILE_SIZE);
	disk_file = open(".", O_TMPFILE | O_RDWR | O_DIRECT, 0600);
	if (disk_file >= 0)
		check(pwrite(disk_file, disk_buffer, FILE_SIZE, 0), "write a file");
}

static void choose_game_cpu(void)
{
	CPU_SET((size_t)check(sched_getcpu(), "find this CPU"), &game_cpu);
}

static void print_truth(void)
{
	int frame = 0;

	puts("ts_ns,kind,cause,culprit,culprit_thread,function,frame_ns,held_ns");
	for (const struct hitch *hitch = hitches; hitch < hitches + hitch_count; hitch++) {
		while (marks_ns[frame + 1] < hitch->end_ns)
			frame++;

		int64_t frame_ns = marks_ns[frame + 1] - marks_ns[frame];
		int64_t earlier_ns = marks_ns[frame] - hitch->start_ns;

		printf("%lld,%s,%s,%s,%s,%s,%lld,%lld\n", (long long)marks_ns[frame] + frame_ns / 2,
		       kinds[hitch->kind].name, kinds[hitch->kind].cause, hitch->process,
		       hitch->thread, kinds[hitch->kind].functions[hitch->variant],
		       (long long)frame_ns,
		       (long long)hitch->held_ns - (earlier_ns > 0 ? earlier_ns : 0));
	}
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : -1;

	is_pipelined = argc == 3 && strcmp(argv[2], "pipelined") == 0;
	if (argc != 2 + is_pipelined || count < 0 || count > MAX_HITCHES)
		errx(2, "usage: hitches COUNT [pipelined], with a COUNT up to %d", MAX_HITCHES);
	hitch_count = (int)count;
	frame_count = hitch_count * EVERY + 2 * CALM_FRAMES;
	choose_game_cpu();
	for (int i = 0; i < 2; i++) {
		start_server(&servers[i]);
		start_server(&rivals[i]);
	}
	open_disk_file();
	for (int i = 0; i < 2; i++) {
		start_helper(&workers[i]);
		start_helper(&holders[i]);
		start_helper(&decoders[i]);
		start_helper(&streamers[i]);
	}
	sem_init(&frame_ready, 0, 0);
	sem_init(&frame_taken, 0, 0);

	pthread_t game = start_thread(play, NULL);

	if (is_pipelined)
		pthread_join(start_thread(render, NULL), NULL);
	pthread_join(game, NULL);
	print_truth();
	return fflush(stdout) != 0;
}
