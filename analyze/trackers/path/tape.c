/* Block N can only be in slot N % TAPE_SLOTS, and is written out when another needs that slot. */
#include "analyze/trackers/path/tape.h"

#include <errno.h>
#include <unistd.h>

#include "analyze/base/temporary.h"
#include "format/base/file.h"

void tape_deinit(struct tape *t)
{
	for (size_t i = 0; i < TAPE_SLOTS; i++)
		free(t->slots[i].items);
	free(t->first_ns.items);
	if (t->has_file)
		close(t->fd);
}

void tape_clear(struct tape *t)
{
	t->count = t->last_ns = 0;
	t->first_ns.count = 0;
	for (size_t i = 0; i < TAPE_SLOTS; i++)
		t->slots[i].is_dirty = false;
}

static size_t block_size(const struct tape *t)
{
	return t->item_size * TAPE_BLOCK_ITEMS;
}

/* Returns 0 or an error number. */
static int write_out(const struct tape *t, struct tape_slot *slot)
{
	size_t size = block_size(t);
	ssize_t done = slot->is_dirty ? pwrite(t->fd, slot->items, size, slot->block * (off_t)size)
				      : (ssize_t)size;

	slot->is_dirty = false;
	if (done == (ssize_t)size)
		return 0;
	return done < 0 ? errno : ENOSPC;
}

static int begin_block(struct tape *t, struct tape_slot *slot, struct error *err)
{
	int64_t *first_ns = ARRAY_PUSH(&t->first_ns, err);

	if (!first_ns || (!slot->items && !(slot->items = allocate(1, block_size(t), err))))
		return -1;
	*first_ns = t->last_ns;
	if (slot->is_dirty && !t->has_file) {
		if ((t->fd = file_create_temporary(err)) < 0)
			return -1;
		t->has_file = true;
	}

	int errnum = write_out(t, slot);
	slot->block = t->count / TAPE_BLOCK_ITEMS;
	return errnum ? temporary_cannot_write(errnum, err) : 0;
}

static char *place_of(struct tape *t, int64_t index)
{
	int64_t block = index / TAPE_BLOCK_ITEMS;
	struct tape_slot *slot = &t->slots[block % TAPE_SLOTS];
	size_t size = block_size(t);

	if (slot->block != block) {
		int errnum = write_out(t, slot);

		if (!errnum &&
		    pread(t->fd, slot->items, size, block * (off_t)size) != (ssize_t)size)
			errnum = EIO;
		if (errnum) {
			memset(slot->items, 0, size);
			t->errnum = t->errnum ? t->errnum : errnum;
		}
		slot->block = block;
	}
	return slot->items + (size_t)(index % TAPE_BLOCK_ITEMS) * t->item_size;
}

int tape_add(struct tape *t, const void *item, struct error *err)
{
	struct tape_slot *slot = &t->slots[t->count / TAPE_BLOCK_ITEMS % TAPE_SLOTS];

	t->last_ns = MAX(t->last_ns, *(const int64_t *)item);
	if (t->count % TAPE_BLOCK_ITEMS == 0 && begin_block(t, slot, err) < 0)
		return -1;

	char *place = place_of(t, t->count++);
	memcpy(place, item, t->item_size);
	memcpy(place, &t->last_ns, sizeof(t->last_ns));
	slot->is_dirty = true;
	return 0;
}

const void *tape_at(struct tape *t, int64_t index)
{
	return place_of(t, index);
}

int64_t tape_find(struct tape *t, int64_t ts_ns)
{
	int64_t low = 0, high = (int64_t)t->first_ns.count;

	while (low < high) {
		int64_t middle = low + (high - low) / 2;

		if (t->first_ns.items[middle] < ts_ns)
			low = middle + 1;
		else
			high = middle;
	}
	high = MIN(low * TAPE_BLOCK_ITEMS, t->count);
	low = MAX(low - 1, 0) * TAPE_BLOCK_ITEMS;
	while (low < high) {
		int64_t middle = low + (high - low) / 2;

		if (TAPE_GET(t, int64_t, middle) < ts_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int tape_check(const struct tape *t, struct error *err)
{
	return t->errnum ? temporary_cannot_write(t->errnum, err) : 0;
}
