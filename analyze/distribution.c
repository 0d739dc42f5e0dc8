/* Percentiles by counting: each pass over the values fixes the next bits of every wanted rank. */
#include "analyze/distribution.h"

#include <errno.h>

#include "format/file.h"

#define CHUNK_VALUES 1024
#define CHUNK_BYTES (CHUNK_VALUES * sizeof(int64_t))
#define DIGIT_BITS 11
#define RANK_COUNT 3

void distribution_pool_init(struct distribution_pool *pool, size_t memory_bytes)
{
	*pool = (struct distribution_pool){ .memory_left = memory_bytes, .spill_fd = -1 };
}

void distribution_pool_deinit(struct distribution_pool *pool)
{
	close_fd(&pool->spill_fd);
}

void distribution_deinit(struct distribution *d)
{
	for (size_t i = 0; i < d->full.count; i++)
		free(d->full.items[i].values);
	free(d->full.items);
	free(d->recent.items);
}

static int retire_recent(struct distribution *d, struct distribution_pool *pool, struct error *err)
{
	struct distribution_chunk *chunk = ARRAY_PUSH(&d->full, err);

	if (!chunk)
		return -1;
	d->recent.count = 0;
	if (pool->memory_left >= CHUNK_BYTES) {
		pool->memory_left -= CHUNK_BYTES;
		chunk->values = take_pointer(&d->recent.items);
		d->recent.capacity = 0;
		return 0;
	}
	if (pool->spill_fd < 0)
		pool->spill_fd = file_create_temporary(err);
	if (pool->spill_fd < 0)
		return -1;
	if (file_write_fully(pool->spill_fd, d->recent.items, CHUNK_BYTES) < 0)
		return error_errno(err, errno, "cannot write a temporary file under $TMPDIR");
	chunk->offset = pool->spill_size;
	pool->spill_size += (int64_t)CHUNK_BYTES;
	return 0;
}

int distribution_add(struct distribution *d, struct distribution_pool *pool, int64_t value,
		     struct error *err)
{
	if (value < 0)
		return 0;

	int64_t *slot = ARRAY_PUSH(&d->recent, err);
	if (!slot)
		return -1;
	*slot = value;
	d->count++;
	d->sum += (double)value;
	d->max = MAX(d->max, value);
	return d->recent.count == CHUNK_VALUES ? retire_recent(d, pool, err) : 0;
}

/* Looks for the value of rank `skip` among those whose bits above the current digit are `prefix`.
 */
struct search {
	int64_t prefix;
	int64_t skip;
	int64_t counts[1 << DIGIT_BITS];
};

static void count_digits(struct search *searches, unsigned shift, const int64_t *values,
			 size_t count)
{
	for (size_t i = 0; i < count; i++) {
		int64_t high = values[i] >> shift;

		for (struct search *s = searches; s < searches + RANK_COUNT; s++)
			if (high >> DIGIT_BITS == s->prefix)
				s->counts[high & ((1 << DIGIT_BITS) - 1)]++;
	}
}

static int count_part(struct search *searches, unsigned shift, const struct distribution *d,
		      const struct distribution_pool *pool, struct error *err)
{
	int64_t loaded[CHUNK_VALUES];

	for (size_t i = 0; i < d->full.count; i++) {
		const struct distribution_chunk *chunk = &d->full.items[i];

		if (!chunk->values && pread(pool->spill_fd, loaded, CHUNK_BYTES, chunk->offset) !=
					      (ssize_t)CHUNK_BYTES)
			return error_errno(err, errno, "cannot read back a temporary file");
		count_digits(searches, shift, chunk->values ? chunk->values : loaded, CHUNK_VALUES);
	}
	count_digits(searches, shift, d->recent.items, d->recent.count);
	return 0;
}

static void fix_digit(struct search *s)
{
	int64_t digit = 0;

	while (digit < (1 << DIGIT_BITS) - 1 && s->skip >= s->counts[digit])
		s->skip -= s->counts[digit++];
	s->prefix = s->prefix << DIGIT_BITS | digit;
	memset(s->counts, 0, sizeof(s->counts));
}

int distribution_summarize(const struct distribution *const *parts, size_t count,
			   const struct distribution_pool *pool, struct distribution_summary *ret,
			   struct error *err)
{
	static const int64_t percents[RANK_COUNT] = { 50, 95, 99 };

	*ret = (struct distribution_summary){ 0 };
	for (size_t i = 0; i < count; i++) {
		ret->count += parts[i]->count;
		ret->sum += parts[i]->sum;
		ret->max = MAX(ret->max, parts[i]->max);
	}
	if (!ret->count)
		return 0;

	AUTO_FREE struct search *searches = allocate(RANK_COUNT, sizeof(*searches), err);
	if (!searches)
		return -1;
	for (size_t r = 0; r < RANK_COUNT; r++)
		searches[r].skip = (ret->count * percents[r] + 99) / 100 - 1;

	int bits = 64 - __builtin_clzll((uint64_t)ret->max | 1);
	for (int shift = (bits - 1) / DIGIT_BITS * DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
		for (size_t i = 0; i < count; i++)
			if (count_part(searches, (unsigned)shift, parts[i], pool, err) < 0)
				return -1;
		for (size_t r = 0; r < RANK_COUNT; r++)
			fix_digit(&searches[r]);
	}
	ret->p50 = searches[0].prefix;
	ret->p95 = searches[1].prefix;
	ret->p99 = searches[2].prefix;
	return 0;
}
