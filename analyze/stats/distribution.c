/* Percentiles by counting: each pass over the values fixes the next bits of every wanted rank. */
#include "analyze/stats/distribution.h"

#include <errno.h>

#include "analyze/base/temporary.h"
#include "format/base/file.h"

#define CHUNK_VALUES 1024
#define CHUNK_BYTES (CHUNK_VALUES * sizeof(int64_t))
#define DIGIT_BITS 11
#define RANK_COUNT 3
/* So few values are sorted instead, which is quicker than clearing the counts. */
#define SORTED_VALUES 256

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
		return temporary_cannot_write(errno, err);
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

/*
 * Looks for the value of rank `skip` among those whose bits above the current digit are `prefix`.
 */
struct search {
	int64_t prefix;
	int64_t skip;
	int64_t counts[1 << DIGIT_BITS];
};

/* The bits of each value that one pass looks at. */
struct digit {
	int shift;
	int bits;
};

/* Neighbours with one prefix, as all have in the first pass, would count the same values. */
static bool shares_counts(const struct search *searches, const struct search *s)
{
	return s > searches && s[-1].prefix == s->prefix;
}

static void count_digits(struct search *searches, struct digit digit, const int64_t *values,
			 size_t count)
{
	for (struct search *s = searches; s < searches + RANK_COUNT; s++) {
		if (shares_counts(searches, s))
			continue;

		int64_t lowest = s->prefix << digit.bits;
		for (size_t i = 0; i < count; i++) {
			uint64_t index = (uint64_t)((values[i] >> digit.shift) - lowest);

			if (index < UINT64_C(1) << digit.bits)
				s->counts[index]++;
		}
	}
}

static int count_part(struct search *searches, struct digit digit, const struct distribution *d,
		      const struct distribution_pool *pool, struct error *err)
{
	int64_t loaded[CHUNK_VALUES];

	for (size_t i = 0; i < d->full.count; i++) {
		const struct distribution_chunk *chunk = &d->full.items[i];

		if (!chunk->values && pread(pool->spill_fd, loaded, CHUNK_BYTES, chunk->offset) !=
					      (ssize_t)CHUNK_BYTES)
			return error_errno(err, errno, "cannot read back a temporary file");
		count_digits(searches, digit, chunk->values ? chunk->values : loaded, CHUNK_VALUES);
	}
	count_digits(searches, digit, d->recent.items, d->recent.count);
	return 0;
}

static void fix_digit(struct search *s, int bits)
{
	int64_t digit = 0;

	while (digit < (1 << bits) - 1 && s->skip >= s->counts[digit])
		s->skip -= s->counts[digit++];
	s->prefix = s->prefix << bits | digit;
	memset(s->counts, 0, sizeof(s->counts));
}

/* The position, from 0, of the value that is the percentile @r among @count sorted values. */
static int64_t position_of(size_t r, int64_t count)
{
	static const int64_t percents[RANK_COUNT] = { 50, 95, 99 };

	return (count * percents[r] + 99) / 100 - 1;
}

static int compare_values(const void *a, const void *b)
{
	int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;

	return (x > y) - (x < y);
}

static void rank_by_sorting(const struct distribution *const *parts, size_t count,
			    struct distribution_summary *summary)
{
	int64_t values[SORTED_VALUES];
	size_t used = 0;

	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < parts[i]->recent.count; j++)
			values[used++] = parts[i]->recent.items[j];
	qsort(values, used, sizeof(*values), compare_values);
	summary->p50 = values[position_of(0, summary->count)];
	summary->p95 = values[position_of(1, summary->count)];
	summary->p99 = values[position_of(2, summary->count)];
}

int distribution_summarize(const struct distribution *const *parts, size_t count,
			   const struct distribution_pool *pool, struct distribution_summary *ret,
			   struct error *err)
{
	*ret = (struct distribution_summary){ 0 };
	for (size_t i = 0; i < count; i++) {
		ret->count += parts[i]->count;
		ret->sum += parts[i]->sum;
		ret->max = MAX(ret->max, parts[i]->max);
	}
	if (!ret->count)
		return 0;
	if (ret->count <= SORTED_VALUES) {
		rank_by_sorting(parts, count, ret);
		return 0;
	}

	AUTO_FREE struct search *searches = allocate(RANK_COUNT, sizeof(*searches), err);
	if (!searches)
		return -1;
	for (size_t r = 0; r < RANK_COUNT; r++)
		searches[r].skip = position_of(r, ret->count);

	/* The short digit comes last, so that the first pass rules out most values. */
	for (struct digit digit = { 64 - __builtin_clzll((uint64_t)ret->max | 1), 0 };
	     digit.shift;) {
		digit.bits = MIN(digit.shift, DIGIT_BITS);
		digit.shift -= digit.bits;
		for (size_t i = 0; i < count; i++)
			if (count_part(searches, digit, parts[i], pool, err) < 0)
				return -1;
		for (struct search *s = searches; s < searches + RANK_COUNT; s++)
			if (shares_counts(searches, s))
				memcpy(s->counts, s[-1].counts, sizeof(s->counts));
		for (size_t r = 0; r < RANK_COUNT; r++)
			fix_digit(&searches[r], digit.bits);
	}
	ret->p50 = searches[0].prefix;
	ret->p95 = searches[1].prefix;
	ret->p99 = searches[2].prefix;
	return 0;
}
