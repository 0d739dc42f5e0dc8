/*
 * A map from Vulkan handles to the layer's own values, which any thread may use without a lock.
 *
 * It is a list that only grows. An entry whose handle is removed is used again, so the list is as
 * long as the most handles that ever lived together: a few devices or windows.
 */
#pragma once

#include <stdatomic.h>

#include "format/base/util.h"

struct handle_entry {
	_Atomic uint64_t handle; /* 0 while the entry is free */
	void *_Atomic value;
	int64_t position; /* in the list, from 0 */
	struct handle_entry *_Atomic next;
};

struct handle_map {
	struct handle_entry *_Atomic first;
};

/* Takes the first free entry for @handle, which is not 0. Returns NULL without memory. */
struct handle_entry *handles_add(struct handle_map *map, uint64_t handle, void *value);
struct handle_entry *handles_find(const struct handle_map *map, uint64_t handle);
/* These two return the handle's value, or NULL. */
void *handles_get(const struct handle_map *map, uint64_t handle);
void *handles_remove(struct handle_map *map, uint64_t handle);
