/* What --from and --to ask for. analyze/input/window/ applies it to an input. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct window_edge {
	const char *text; /* as it was typed; NULL if the window is open at this end */
	bool is_absolute; /* on the trace clock; otherwise from the run's first event */
	int64_t ns;
};

/* Zeroed, it is the whole run. */
struct time_window {
	struct window_edge from;
	struct window_edge to;
	bool has_frame_event; /* which block headers know nothing of */
};

static inline bool time_window_is_set(const struct time_window *window)
{
	return window->from.text || window->to.text;
}

/* The info key under which a run keeps time_window_text(). */
#define INFO_WINDOW "window"

struct window_text {
	char text[64];
};

/* As options, in one spelling for each window: "--from 1.5s --to @9000". Empty for a whole run. */
struct window_text time_window_text(const struct time_window *window);
