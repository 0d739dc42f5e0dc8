#include "analyze/trackers/frames/swapchains.h"

#define MAX_WAITING 64
#define MAX_WAIT_NS NS_PER_S

struct window {
	uint64_t swapchain;
	int64_t last_ns;
	int64_t presents;
};

struct present {
	uint64_t swapchain;
	int64_t ts_ns;
	int64_t tid;
};

/* Of one process. */
struct windows {
	struct frame_process *process;
	struct window items[MAX_WINDOWS];
	unsigned count;
	unsigned busiest;
	ARRAY(struct present) waiting;
	bool is_listed; /* in struct swapchains, as waiting */
};

void swapchains_init(struct swapchains *s, struct run *run, window_handler *put, void *context)
{
	*s = (struct swapchains){ .run = run, .put = put, .context = context };
}

void swapchains_deinit(struct swapchains *s)
{
	struct windows *windows;

	map_for_each(&s->processes, windows)
		free(windows->waiting.items);
	map_deinit_free(&s->processes);
	free(s->waiting.items);
}

static int put(struct swapchains *s, struct windows *w, struct window *window,
	       struct present present, bool has_waited, struct error *err)
{
	unsigned number = (unsigned)(window - w->items);

	/* A present is published again when it returns. */
	if (window->presents && present.ts_ns <= window->last_ns)
		return 0;
	*window = (struct window){ present.swapchain, present.ts_ns, window->presents + 1 };
	if (window->presents > w->items[w->busiest].presents)
		w->busiest = number;
	return s->put(s->context,
		      &(struct window_present){ w->process, number, present.ts_ns, present.tid,
						!has_waited && number == w->busiest },
		      err);
}

/* For a swapchain that began at @ts_ns. NULL if there are too many. */
static struct window *choose_window(struct windows *w, int64_t ts_ns)
{
	struct window *best = NULL;

	for (struct window *window = w->items; window < w->items + w->count; window++)
		if (window->last_ns < ts_ns && (!best || window->last_ns > best->last_ns))
			best = window;
	return best || w->count == MAX_WINDOWS ? best : &w->items[w->count++];
}

/* Gives a window to the swapchain that has waited longest. */
static int settle_first(struct swapchains *s, struct windows *w, struct error *err)
{
	const struct present first = w->waiting.items[0];
	struct window *window = choose_window(w, first.ts_ns);
	size_t kept = 0;

	for (size_t i = 0; i < w->waiting.count; i++) {
		struct present present = w->waiting.items[i];

		if (present.swapchain != first.swapchain)
			w->waiting.items[kept++] = present;
		else if (!window)
			s->ignored++;
		else if (put(s, w, window, present, true, err) < 0)
			return -1;
	}
	w->waiting.count = kept;
	return 0;
}

static int add_waiting(struct swapchains *s, struct windows *w, struct present present,
		       struct error *err)
{
	for (size_t i = 0; i < w->waiting.count; i++)
		if (w->waiting.items[i].swapchain == present.swapchain &&
		    w->waiting.items[i].ts_ns == present.ts_ns)
			return 0;

	struct present *slot = ARRAY_PUSH(&w->waiting, err);
	if (!slot)
		return -1;
	*slot = present;
	if (!w->is_listed) {
		struct windows **listed = ARRAY_PUSH(&s->waiting, err);

		if (!listed)
			return -1;
		*listed = w;
		w->is_listed = true;
	}
	return w->waiting.count < MAX_WAITING ? 0 : settle_first(s, w, err);
}

int swapchains_add(struct swapchains *s, struct frame_process *process,
		   const struct present_fact *fact, struct error *err)
{
	struct windows *w = map_obtain(&s->processes, (uintptr_t)process, sizeof(*w), err);
	struct present present = { hash_bytes(bytes_of(fact->api),
					      hash_u64((uint64_t)fact->swapchain)),
				   fact->ts_ns, fact->tid };

	if (!w)
		return -1;
	if (!w->count) {
		w->process = process;
		w->items[w->count++].swapchain = present.swapchain;
	}
	for (unsigned i = 0; i < w->count; i++)
		if (w->items[i].swapchain == present.swapchain)
			return put(s, w, &w->items[i], present, false, err);
	return add_waiting(s, w, present, err);
}

int swapchains_settle(struct swapchains *s, int64_t now_ns, struct error *err)
{
	size_t kept = 0;

	for (size_t i = 0; i < s->waiting.count; i++) {
		struct windows *w = s->waiting.items[i];

		while (w->waiting.count && now_ns - w->waiting.items[0].ts_ns >= MAX_WAIT_NS)
			if (settle_first(s, w, err) < 0)
				return -1;
		w->is_listed = w->waiting.count;
		if (w->is_listed)
			s->waiting.items[kept++] = w;
	}
	s->waiting.count = kept;
	return 0;
}

int swapchains_finish(struct swapchains *s, struct error *err)
{
	if (swapchains_settle(s, INT64_MAX, err) < 0)
		return -1;
	if (!s->ignored)
		return 0;
	return run_note(
		s->run, err, NOTE_LIMIT,
		"a process presented to more than %d windows at once, and the later ones give no frames",
		MAX_WINDOWS);
}
