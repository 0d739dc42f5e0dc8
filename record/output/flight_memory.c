/* Keeps the latest blocks, within a time and a size. */
#include "record/output/flight_memory.h"

static void drop_oldest(struct flight_memory *m)
{
	struct flight_memory_segment *oldest = m->segments.items;

	for (size_t i = 0; i < oldest->blocks.count; i++)
		shared_block_release(oldest->blocks.items[i]);
	free(oldest->blocks.items);
	m->size -= oldest->size;
	memmove(oldest, oldest + 1, --m->segments.count * sizeof(*oldest));
}

void flight_memory_deinit(struct flight_memory *m)
{
	while (m->segments.count)
		drop_oldest(m);
	free(m->segments.items);
}

int flight_memory_begin_segment(struct flight_memory *m, int64_t now_ns, struct error *err)
{
	struct flight_memory_segment *segment = ARRAY_PUSH(&m->segments, err);

	if (!segment)
		return -1;
	segment->from_ns = now_ns;
	return 0;
}

int flight_memory_add(struct flight_memory *m, struct shared_block *block, struct error *err)
{
	struct flight_memory_segment *open = &m->segments.items[m->segments.count - 1];
	struct shared_block **slot = ARRAY_PUSH(&open->blocks, err);

	if (!slot) {
		shared_block_release(block);
		return -1;
	}
	*slot = block;
	open->size += sizeof(*block) + block->size;
	m->size += sizeof(*block) + block->size;
	while (m->size > m->max_bytes && m->segments.count > 1) {
		drop_oldest(m);
		m->cut_short = true;
	}
	return 0;
}

void flight_memory_expire(struct flight_memory *m, int64_t now_ns)
{
	while (m->segments.count > 1 && m->segments.items[1].from_ns <= now_ns - m->keep_ns)
		drop_oldest(m);
}

int flight_memory_post(const struct flight_memory *m, struct outbox *outbox, struct error *err)
{
	for (size_t i = 0; i < m->segments.count; i++) {
		const struct flight_memory_segment *segment = &m->segments.items[i];

		for (size_t k = 0; k < segment->blocks.count; k++)
			if (outbox_post(outbox, OUTBOX_WRITE, segment->blocks.items[k], err) < 0)
				return -1;
	}
	return 0;
}
