/* Keeps an array of slices for each CPU, and drops those that are not needed when it is full. */
#include "analyze/trackers/frames/holders.h"

#define FIRST_CAPACITY 128

void holders_deinit(struct holders *h)
{
	for (size_t i = 0; i < MAX_HELD_CPUS; i++)
		free(h->cpus[i]);
}

/* The index of the slice that was under way at @ts_ns, or else of the oldest. */
static size_t find_slice(const struct held_cpu *held, int64_t ts_ns)
{
	size_t i = held->count - 1;

	while (i && held->slices[i].start_ns > ts_ns)
		i--;
	return i;
}

static int resize(struct held_cpu **held, size_t capacity, struct error *err)
{
	struct held_cpu *resized =
		realloc(*held, sizeof(*resized) + capacity * sizeof(struct held_slice));

	if (!resized)
		return error_no_memory(err);
	if (!*held)
		*resized = (struct held_cpu){ 0 };
	resized->capacity = capacity;
	*held = resized;
	return 0;
}

int holders_make_room(struct held_cpu **place, int64_t needed_ns, struct error *err)
{
	struct held_cpu *held = *place;

	if (!held)
		return resize(place, FIRST_CAPACITY, err);

	size_t dropped = find_slice(held, needed_ns);
	if (dropped < held->count / 2) {
		if (held->capacity < MAX_HELD_SLICES)
			return resize(place, 2 * held->capacity, err);
		dropped = held->count / 2;
		held->forgotten_ns = held->slices[dropped].start_ns;
	}
	held->count -= dropped;
	memmove(held->slices, held->slices + dropped, held->count * sizeof(*held->slices));
	return 0;
}

struct held_slices holders_since(const struct holders *h, int64_t cpu, int64_t from_ns)
{
	const struct held_cpu *held = cpu >= 0 && cpu < MAX_HELD_CPUS ? h->cpus[cpu] : NULL;

	if (!held)
		return (struct held_slices){ 0 };

	size_t first = find_slice(held, from_ns);
	return (struct held_slices){ held->slices + first, held->count - first,
				     from_ns < held->forgotten_ns };
}
