/*
 * The program that `make demo` records: two seconds of a game loop at 60 frames a second, which
 * draws nothing. Now and then it waits for its loader, collects garbage, or sleeps before a retry.
 */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "record/hook/fenceline.h"

#define FRAMES 120
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define PERIOD_NS (NS_PER_S / 60)

/* These stand for a real program's large functions, so each must keep its name and its frame. */
#if __has_attribute(noipa)
#define KEPT __attribute__((noipa))
#else
#define KEPT __attribute__((noinline))
#endif

static sem_t chunk_wanted, chunk_loaded;
static _Thread_local volatile uint64_t state;

static int64_t now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline __attribute__((always_inline)) void compute(int64_t ms)
{
	int64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + ms * NS_PER_MS;

	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		for (int i = 0; i < 50000; i++)
			state = state * 31 + 7;
}

static inline __attribute__((always_inline)) void sleep_until(int64_t ns)
{
	struct timespec until = { .tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
		continue;
}

static KEPT void decode_texture(void)
{
	compute(45);
}

static KEPT void load_chunk(void)
{
	decode_texture();
	compute(1);
}

static KEPT void *loader_main(void *unused)
{
	pthread_setname_np(pthread_self(), "loader");
	while (sem_wait(&chunk_wanted) == 0 || errno == EINTR) {
		load_chunk();
		sem_post(&chunk_loaded);
	}
	return unused;
}

static KEPT void wait_for_chunk(void)
{
	sem_post(&chunk_wanted);
	while (sem_wait(&chunk_loaded) < 0 && errno == EINTR)
		continue;
}

static KEPT void collect_garbage(void)
{
	compute(36);
}

static KEPT void retry_connection(void)
{
	sleep_until(now_ns(CLOCK_MONOTONIC) + 30 * NS_PER_MS);
}

static KEPT void update_world(int frame)
{
	if (frame == 30 || frame == 100)
		wait_for_chunk();
	else if (frame == 55)
		collect_garbage();
	else if (frame == 80)
		retry_connection();
	compute(2);
}

static KEPT void *render_main(void *unused)
{
	pthread_setname_np(pthread_self(), "render");
	for (int frame = 1; frame <= FRAMES; frame++) {
		int64_t next_ns = now_ns(CLOCK_MONOTONIC) + PERIOD_NS;

		fenceline_frame();
		update_world(frame);
		sleep_until(next_ns);
	}
	fenceline_frame();
	return unused;
}

int main(void)
{
	pthread_t loader, render;

	sem_init(&chunk_wanted, 0, 0);
	sem_init(&chunk_loaded, 0, 0);

	int error = pthread_create(&loader, NULL, loader_main, NULL);

	if (!error)
		error = pthread_create(&render, NULL, render_main, NULL);
	if (error) {
		fprintf(stderr, "stutter: cannot start a thread: %s\n", strerror(error));
		return 1;
	}
	pthread_join(render, NULL);
	return 0;
}
