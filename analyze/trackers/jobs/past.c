/*
 * Fences are kept in two generations. When the young one is full it becomes the old one, and what
 * was old is forgotten. A fence that is looked up becomes young again, so that the upload of a
 * texture on which every frame depends stays known through a run of any length.
 */
#include "analyze/trackers/jobs/past.h"

#include "analyze/trackers/jobs/forgotten.h"

#define GENERATION_SIZE 32768

void past_deinit(struct past *p)
{
	map_deinit_free(&p->young);
	map_deinit_free(&p->old);
	map_deinit_free(&p->forgotten);
}

static int start_generation(struct past *p, struct error *err)
{
	const struct past_fence *fence;

	map_for_each(&p->old, fence)
		if (forgotten_add(&p->forgotten, fence->key, err) < 0)
			return -1;
	map_deinit_free(&p->old);
	p->old = p->young;
	p->young = (struct map){ 0 };
	return 0;
}

int past_add(struct past *p, struct past_fence fence, struct error *err)
{
	if (p->young.count >= GENERATION_SIZE && start_generation(p, err) < 0)
		return -1;

	struct past_fence *slot = map_obtain(&p->young, fence.key, sizeof(*slot), err);
	if (!slot)
		return -1;
	*slot = fence;
	return 0;
}

const struct past_fence *past_find(struct past *p, struct fence fence)
{
	uint64_t key = fence_key(fence);
	struct past_fence *found = map_get(&p->young, key);
	struct error no_memory; /* then it merely stays old */

	if (!found && (found = map_get(&p->old, key)) &&
	    map_put(&p->young, key, found, &no_memory) == 0)
		map_remove(&p->old, key);
	return found;
}

bool past_has_forgotten(const struct past *p, struct fence fence)
{
	return forgotten_has(&p->forgotten, fence_key(fence));
}
