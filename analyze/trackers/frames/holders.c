/* Keeps a ring of slices for each CPU. */
#include "analyze/trackers/frames/holders.h"

/* Bounds the memory that an input can ask for. */
#define MAX_HELD_CPUS 8192

struct held_cpu {
	size_t count;
	struct held_slice slices[HELD_SLICES];
};

void holders_deinit(struct holders *h)
{
	map_deinit_free(&h->cpus);
}

int holders_add(struct holders *h, int64_t cpu, int64_t start_ns, int64_t tid, struct bytes name,
		struct error *err)
{
	if (cpu < 0 || cpu >= MAX_HELD_CPUS)
		return 0;

	struct held_cpu *held = map_obtain(&h->cpus, (uint64_t)cpu, sizeof(*held), err);
	if (!held)
		return -1;

	struct held_slice *slice = &held->slices[held->count++ % HELD_SLICES];
	*slice = (struct held_slice){ .start_ns = start_ns,
				      .tid = tid,
				      .name_size = MIN(name.size, sizeof(slice->name)) };
	if (name.size)
		memcpy(slice->name, name.data, slice->name_size);
	return 0;
}

size_t holders_since(const struct holders *h, int64_t cpu, int64_t from_ns,
		     const struct held_slice *ret[HELD_SLICES])
{
	const struct held_cpu *held = map_get(&h->cpus, (uint64_t)cpu);
	size_t count = 0;

	while (held && count < MIN(held->count, HELD_SLICES)) {
		ret[count] = &held->slices[(held->count - 1 - count) % HELD_SLICES];
		if (ret[count++]->start_ns <= from_ns)
			break;
	}
	return count;
}
