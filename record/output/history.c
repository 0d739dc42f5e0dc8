/* Keeps the latest blocks, within a time and a size. */
#include "record/output/history.h"

static void drop_oldest(struct history *h)
{
	struct history_segment *oldest = h->segments.items;

	for (size_t i = 0; i < oldest->blocks.count; i++)
		shared_block_release(oldest->blocks.items[i]);
	free(oldest->blocks.items);
	h->size -= oldest->size;
	memmove(oldest, oldest + 1, --h->segments.count * sizeof(*oldest));
}

void history_deinit(struct history *h)
{
	while (h->segments.count)
		drop_oldest(h);
	free(h->segments.items);
}

int history_begin_segment(struct history *h, int64_t now_ns, struct error *err)
{
	struct history_segment *segment = ARRAY_PUSH(&h->segments, err);

	if (!segment)
		return -1;
	segment->from_ns = now_ns;
	return 0;
}

int history_add(struct history *h, struct shared_block *block, struct error *err)
{
	struct history_segment *open = &h->segments.items[h->segments.count - 1];
	struct shared_block **slot = ARRAY_PUSH(&open->blocks, err);

	if (!slot) {
		shared_block_release(block);
		return -1;
	}
	*slot = block;
	open->size += sizeof(*block) + block->size;
	h->size += sizeof(*block) + block->size;
	while (h->size > h->max_bytes && h->segments.count > 1) {
		drop_oldest(h);
		h->cut_short = true;
	}
	return 0;
}

void history_expire(struct history *h, int64_t now_ns)
{
	while (h->segments.count > 1 && h->segments.items[1].from_ns <= now_ns - h->keep_ns)
		drop_oldest(h);
}

int history_post(const struct history *h, struct outbox *outbox, struct error *err)
{
	for (size_t i = 0; i < h->segments.count; i++) {
		const struct history_segment *segment = &h->segments.items[i];

		for (size_t k = 0; k < segment->blocks.count; k++)
			if (outbox_post(outbox, OUTBOX_WRITE, segment->blocks.items[k], err) < 0)
				return -1;
	}
	return 0;
}
