/*
 * A game that never sleeps, and does the same work in every frame, a dozen calls deep.
 *
 *     busy_game STEPS FRAMES...
 *
 * For each FRAMES it makes that many frames of STEPS steps, and prints their mean time in
 * nanoseconds. It ends when its input does, so that a recorder can be examined first.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "record/hook/fenceline.h"
#include "record/system/clock.h"

#define DEPTH 12
#define LOCALS 32

/* Each step needs the one before, which keeps its time steady on a shared machine. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is DEPTH */
static __attribute__((noinline)) uint64_t work(int depth, long steps, uint64_t state)
{
	volatile uint64_t locals[LOCALS];

	locals[depth] = state;
	for (long i = 0; i < steps; i++)
		state = (state ^ state >> 29) * UINT64_C(0xbf58476d1ce4e5b9) + 1;
	if (depth > 1)
		state = work(depth - 1, steps, state);
	return state + locals[depth];
}

int main(int argc, char **argv)
{
	volatile uint64_t state = 1;

	if (argc < 3) {
		fprintf(stderr, "usage: busy_game STEPS FRAMES...\n");
		return 2;
	}

	long steps = strtol(argv[1], NULL, 10);

	fenceline_frame();
	for (int i = 2; i < argc; i++) {
		long frames = strtol(argv[i], NULL, 10);
		int64_t start_ns = clock_read_ns(CLOCK_MONOTONIC);

		for (long frame = 0; frame < frames; frame++) {
			state = work(DEPTH, steps / DEPTH, state);
			fenceline_frame();
		}
		printf("%" PRId64 "\n",
		       frames > 0 ? (clock_read_ns(CLOCK_MONOTONIC) - start_ns) / frames : 0);
		fflush(stdout);
	}
	while (getchar() != EOF)
		continue;
	return 0;
}
