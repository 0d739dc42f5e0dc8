/* Keeps a ring of slices for each CPU. */
#include "analyze/trackers/frames/holders.h"

struct held_cpu {
	size_t count;
	struct held_slice slices[HELD_SLICES];
};

void holders_deinit(struct holders *h)
{
	for (size_t i = 0; i < MAX_HELD_CPUS; i++)
		free(h->cpus[i]);
}

int holders_add(struct holders *h, int64_t cpu, int64_t start_ns, int64_t tid, struct bytes name,
		struct error *err)
{
	if (cpu < 0 || cpu >= MAX_HELD_CPUS)
		return 0;
	if (!h->cpus[cpu] && !(h->cpus[cpu] = allocate(1, sizeof(struct held_cpu), err)))
		return -1;

	struct held_cpu *held = h->cpus[cpu];
	struct held_slice *slice = &held->slices[held->count++ % HELD_SLICES];
	slice->start_ns = start_ns;
	slice->tid = tid;
	slice->name_size = MIN(name.size, sizeof(slice->name));
	/* The kernel's names fill the array, and a copy of a constant size needs no call. */
	if (name.size >= sizeof(slice->name))
		memcpy(slice->name, name.data, sizeof(slice->name));
	else if (name.size)
		memcpy(slice->name, name.data, name.size);
	return 0;
}

size_t holders_since(const struct holders *h, int64_t cpu, int64_t from_ns,
		     const struct held_slice *ret[HELD_SLICES])
{
	const struct held_cpu *held = cpu >= 0 && cpu < MAX_HELD_CPUS ? h->cpus[cpu] : NULL;
	size_t count = 0;

	while (held && count < MIN(held->count, HELD_SLICES)) {
		ret[count] = &held->slices[(held->count - 1 - count) % HELD_SLICES];
		if (ret[count++]->start_ns <= from_ns)
			break;
	}
	return count;
}
