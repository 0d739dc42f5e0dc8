/*
 * Ring identity. From Linux 6.17 the scheduler names the device. Before that, rings of one name
 * differ only by address (up to 5.4) or by the context of their hardware fences. A driver
 * allocates those for all of a GPU's rings together, so rings whose numbers lie close, with no name
 * repeated, are taken for one device. Only the device's label rests on that guess; no time does.
 */
#include "analyze/trackers/jobs/rings.h"

#include <stdio.h>

#include "format/gpu/catalogue.h"

#define MAX_RINGS 4096
#define DEVICE_CONTEXTS 160	     /* amdgpu reserves up to about 150 for each GPU */
#define DEVICE_RINGS DEVICE_CONTEXTS /* one context each */
#define DEVICE_BYTES (2 << 20)	     /* its rings lie inside one structure */

void rings_deinit(struct rings *rings)
{
	for (size_t i = 0; i < rings->all.count; i++) {
		if (rings->all.items[i])
			occupancy_deinit(&rings->all.items[i]->own_engine.occupancy);
		free(rings->all.items[i]);
	}
	free(rings->all.items);
	map_deinit_free(&rings->timelines);
	map_deinit(&rings->by_context);
}

void ring_clues_add(struct ring_clues *clues, const struct ring_clues *more)
{
	if (!clues->timeline)
		clues->timeline = more->timeline;
	if (!clues->device)
		clues->device = more->device;
	if (!clues->address.known)
		clues->address = more->address;
	if (!clues->hw_context.known)
		clues->hw_context = more->hw_context;
}

static struct timeline *obtain_timeline(struct rings *rings, uint64_t key, const char *name,
					struct error *err)
{
	struct timeline *timeline = map_obtain(&rings->timelines, key, sizeof(*timeline), err);

	if (timeline && !timeline->running.next) {
		timeline->name = name;
		list_init(&timeline->running);
	}
	return timeline;
}

struct timeline *rings_timeline(struct rings *rings, const char *name, struct error *err)
{
	return obtain_timeline(rings, (uintptr_t)name, name, err);
}

/* Looks up what the timeline's name stands for. i915's requests name real engines. */
static int describe(struct rings *rings, struct timeline *timeline, const struct job *job,
		    struct error *err)
{
	if (timeline->name && !job->is_request)
		timeline->queue = gpu_catalogue_queue(bytes_of(timeline->name),
						      bytes_of(job->clues.device ?: ""));
	if (!timeline->queue.engine) {
		timeline->of_engine = timeline;
		return 0;
	}

	const char *name = run_intern(rings->run, bytes_of(timeline->queue.engine), err);
	timeline->of_engine = name ? rings_timeline(rings, name, err) : NULL;
	return timeline->of_engine ? 0 : -1;
}

/* xe's queue rcs1 and i915's engine rcs1 can be on one machine, so requests have their own keys. */
static int attach_timeline(struct rings *rings, struct job *job, struct error *err)
{
	const char *name = job->clues.timeline;

	if (job->timeline && job->timeline->name == name)
		return 0;
	job->timeline = obtain_timeline(rings, (uintptr_t)name + job->is_request, name, err);
	if (!job->timeline)
		return -1;
	return job->timeline->of_engine ? 0 : describe(rings, job->timeline, job, err);
}

/* The timeline whose rings the job can be on. */
static struct timeline *ring_timeline(const struct job *job)
{
	return job->timeline->queue.is_per_client ? job->timeline->of_engine : job->timeline;
}

int rings_add_running(struct rings *rings, struct job *job, struct error *err)
{
	if (attach_timeline(rings, job, err) < 0)
		return -1;
	list_insert(&job->timeline->of_engine->running, &job->running);
	return 0;
}

/* By the best kind of clue that both have: 1 the same ring, -1 another, 0 no telling. */
static int compare_clues(const struct ring_clues *a, const struct ring_clues *b)
{
	if (a->device && b->device)
		return a->device == b->device ? 1 : -1;
	if (a->address.known && b->address.known)
		return a->address.value == b->address.value ? 1 : -1;
	if (a->hw_context.known && b->hw_context.known)
		return a->hw_context.value == b->hw_context.value ? 1 : -1;
	return 0;
}

/* Also tells whether any ring could be the job's. */
static struct ring *find(const struct rings *rings, const struct job *job, bool *ret_possible)
{
	struct ring *candidate = NULL, *on_device = NULL;
	size_t candidates = 0;

	*ret_possible = true;
	for (struct ring *ring = ring_timeline(job)->rings; ring; ring = ring->sibling) {
		int likeness = compare_clues(&ring->clues, &job->clues);

		if (likeness > 0)
			return ring;
		if (likeness < 0)
			continue;

		const struct ring *earlier =
			job->fence.known ? map_get(&rings->by_context, job->fence.context) : NULL;
		if (earlier &&
		    (earlier == ring || (ring->device && earlier->device == ring->device)))
			on_device = ring;
		candidate = ring;
		candidates++;
	}
	*ret_possible = candidates > 0;
	return candidates == 1 ? candidate : on_device;
}

bool rings_is_on(const struct rings *rings, const struct job *job, const struct engine *engine)
{
	bool possible;
	const struct ring *ring = job->ring ? job->ring : find(rings, job, &possible);

	if (ring && ring->engine)
		return ring->engine == engine;
	return job->timeline->queue.engine && !names_conflict(job->clues.device, engine->device);
}

static struct ring *create_ring(struct rings *rings, struct timeline *timeline, struct error *err)
{
	if (rings->all.count >= MAX_RINGS) {
		error_set(err, "it names more than the limit of %d GPU rings; record a shorter run",
			  MAX_RINGS);
		return NULL;
	}

	struct ring **slot = ARRAY_PUSH(&rings->all, err);
	if (!slot || !(*slot = allocate(1, sizeof(**slot), err)))
		return NULL;
	**slot = (struct ring){ .index = (uint32_t)rings->all.count,
				.clues.timeline = timeline->name,
				.timeline = timeline,
				.sibling = timeline->rings };
	timeline->rings = *slot;
	return *slot;
}

static int resolve(struct rings *rings, struct job *job, struct error *err)
{
	bool possible;

	if (attach_timeline(rings, job, err) < 0)
		return -1;
	job->ring = find(rings, job, &possible);
	if (!possible && !(job->ring = create_ring(rings, ring_timeline(job), err)))
		return -1;
	if (!job->ring)
		return 0;
	ring_clues_add(&job->ring->clues, &job->clues);
	return 0;
}

int rings_introduce(struct rings *rings, struct job *job, struct error *err)
{
	if (!job->clues.device && !job->clues.address.known && !job->clues.hw_context.known)
		return 0;
	if (resolve(rings, job, err) < 0)
		return -1;
	if (!job->ring || !job->fence.known || job->clues.device)
		return 0;
	return map_put(&rings->by_context, job->fence.context, job->ring, err);
}

static struct optional_id position_of(const struct ring *ring, bool by_address)
{
	return by_address ? ring->clues.address : ring->clues.hw_context;
}

static int compare_positions(const void *a, const void *b, void *by_address)
{
	uint64_t x = position_of(*(struct ring *const *)a, *(const bool *)by_address).value;
	uint64_t y = position_of(*(struct ring *const *)b, *(const bool *)by_address).value;

	return (x > y) - (x < y);
}

static bool sibling_is_on(const struct ring *ring, const char *device)
{
	for (const struct ring *other = ring->timeline->rings; other; other = other->sibling)
		if (other->device == device)
			return true;
	return false;
}

/* Where the device that begins at @first ends, in @sorted. */
static size_t device_end(struct ring *const *sorted, size_t first, size_t count, bool by_address)
{
	uint64_t reach = by_address ? DEVICE_BYTES : DEVICE_CONTEXTS;

	for (size_t end = first + 1; end < count; end++) {
		if (end - first == DEVICE_RINGS)
			return end;
		if (position_of(sorted[end], by_address).value -
			    position_of(sorted[first], by_address).value >=
		    reach)
			return end;
		for (size_t i = first; i < end; i++)
			if (sorted[i]->timeline == sorted[end]->timeline)
				return end;
	}
	return count;
}

static int guess_device(struct rings *rings, struct ring *ring, struct error *err)
{
	bool by_address = ring->clues.address.known;
	AUTO_FREE struct ring **sorted = allocate(rings->all.count, sizeof(struct ring *), err);
	size_t count = 0, first = 0, end = 0;

	if (!sorted)
		return -1;
	for (size_t i = 0; i < rings->all.count; i++)
		if (position_of(rings->all.items[i], by_address).known)
			sorted[count++] = rings->all.items[i];
	qsort_r(sorted, count, sizeof(struct ring *), compare_positions, &by_address);

	size_t own = 0;
	while (own < count && sorted[own] != ring)
		own++;
	while (end <= own && end < count) {
		first = end;
		end = device_end(sorted, first, count, by_address);
	}
	for (size_t i = first; i < end; i++) {
		if (sorted[i]->device && !sibling_is_on(ring, sorted[i]->device)) {
			ring->device = sorted[i]->device;
			return 0;
		}
	}

	char label[16];
	snprintf(label, sizeof(label), "gpu%u", rings->guessed_devices++);
	ring->device = run_intern(rings->run, bytes_of(label), err);
	return ring->device ? 0 : -1;
}

/* Rings of one device whose queues name one engine share it. */
static void attach_engine(struct ring *ring, const struct timeline *timeline)
{
	struct timeline *named = timeline->of_engine;

	for (struct engine *engine = named->shared_engines; engine; engine = engine->sibling)
		if (engine->device == ring->device)
			ring->engine = engine;
	if (ring->engine)
		return;
	ring->engine = &ring->own_engine;
	*ring->engine = (struct engine){ .index = ring->index,
					 .name = named->name,
					 .running = &named->running };
	if (timeline->queue.engine) {
		ring->engine->sibling = named->shared_engines;
		named->shared_engines = ring->engine;
	}
}

int rings_place(struct rings *rings, struct job *job, struct error *err)
{
	if (!job->ring && resolve(rings, job, err) < 0)
		return -1;

	if (!job->purpose)
		job->purpose = job->timeline->queue.purpose;

	struct ring *ring = job->ring;
	if (!ring)
		return 0;
	if (!ring->device)
		ring->device = ring->clues.device;
	if (!ring->device && (ring->clues.address.known || ring->clues.hw_context.known) &&
	    guess_device(rings, ring, err) < 0)
		return -1;
	if (!ring->engine)
		attach_engine(ring, job->timeline);
	job->device = ring->engine->device = ring->device;
	return 0;
}
