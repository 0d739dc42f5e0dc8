/*
 * Sorts each process's presents into windows. A program makes a new swapchain both when it resizes
 * a window and when it opens another, and only what follows tells the two apart:
 *
 *   A A A B B B B    A never presents again, so B continues its window
 *   A A A B A B A    A goes on, so B is a second window
 *
 * So the presents of a new swapchain wait, for a second or until 64 have come. It then takes the
 * window that was last in use among those that have been silent since it began, or else a new one.
 */
#pragma once

#include "analyze/trackers/frames/sweep.h"

struct window_present {
	struct frame_process *process;
	unsigned window; /* below MAX_WINDOWS */
	int64_t ts_ns;
	int64_t tid;
	bool leads; /* it did not have to wait, and its window has the most presents so far */
};

typedef int window_handler(void *context, const struct window_present *present, struct error *err);

struct swapchains {
	struct run *run;
	window_handler *put;
	void *context;
	struct map processes;		 /* of struct windows */
	ARRAY(struct windows *) waiting; /* those that may have presents that wait */
	int64_t ignored;		 /* the presents for which there was no window left */
};

/* @put gets each present once, and those of one window in time order. */
void swapchains_init(struct swapchains *s, struct run *run, window_handler *put, void *context);
void swapchains_deinit(struct swapchains *s);

int swapchains_add(struct swapchains *s, struct frame_process *process,
		   const struct present_fact *present, struct error *err);
/* Decides for the presents that have waited long enough by @now_ns. */
int swapchains_settle(struct swapchains *s, int64_t now_ns, struct error *err);
int swapchains_finish(struct swapchains *s, struct error *err);
