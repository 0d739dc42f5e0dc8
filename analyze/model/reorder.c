/* Moments are sorted in batches by a radix sort, which costs a third of what a heap does. */
#include "analyze/model/reorder.h"

#define FIRST_CAPACITY 1024
#define MIN_BATCH 2048
#define DIGIT_BITS 11
#define DIGIT_VALUES (1U << DIGIT_BITS)

void reorder_deinit(struct reorder *r)
{
	free(r->listeners.items);
	free(r->items);
	free(r->scratch);
}

int reorder_listen(struct reorder *r, moment_handler *take, void *context, struct error *err)
{
	struct moment_listener *listener = ARRAY_PUSH(&r->listeners, err);

	if (!listener)
		return -1;
	*listener = (struct moment_listener){ take, context };
	return (int)r->listeners.count - 1;
}

static int grow(struct reorder *r, struct error *err)
{
	size_t capacity = MAX(2 * r->capacity, FIRST_CAPACITY);
	struct moment *items = reallocarray(r->items, capacity, sizeof(*items));

	if (!items)
		return error_no_memory(err);
	r->items = items;
	free(r->scratch);
	r->scratch = allocate(capacity, sizeof(*items), err);
	r->capacity = capacity;
	return r->scratch ? 0 : -1;
}

static size_t digit_of(const struct moment *moment, int64_t first_ns, unsigned shift)
{
	return ((uint64_t)moment->ts_ns - (uint64_t)first_ns) >> shift & (DIGIT_VALUES - 1);
}

static void sort_by_digit(struct reorder *r, int64_t first_ns, unsigned shift)
{
	struct moment *from = r->items, *to = r->scratch;
	uint32_t places[DIGIT_VALUES] = { 0 }, total = 0;

	for (size_t i = 0; i < r->count; i++)
		places[digit_of(&from[i], first_ns, shift)]++;
	for (size_t digit = 0; digit < DIGIT_VALUES; digit++) {
		uint32_t count = places[digit];

		places[digit] = total;
		total += count;
	}
	for (size_t i = 0; i < r->count; i++)
		to[places[digit_of(&from[i], first_ns, shift)]++] = from[i];
	r->items = to;
	r->scratch = from;
}

static void sort(struct reorder *r)
{
	int64_t first_ns = INT64_MAX, last_ns = INT64_MIN;

	for (size_t i = 0; i < r->count; i++) {
		first_ns = MIN(first_ns, r->items[i].ts_ns);
		last_ns = MAX(last_ns, r->items[i].ts_ns);
	}

	uint64_t range = r->count ? (uint64_t)last_ns - (uint64_t)first_ns : 0;
	for (unsigned shift = 0; shift < 64 && range >> shift; shift += DIGIT_BITS)
		sort_by_digit(r, first_ns, shift);
}

/* Delivers the moments before @ts_ns, and as many more as it takes to leave room. */
static int deliver(struct reorder *r, int64_t ts_ns, struct error *err)
{
	size_t done = 0;

	sort(r);
	for (; done < r->count &&
	       (r->items[done].ts_ns < ts_ns || r->count - done > REORDER_MAX_WAITING / 2);
	     done++) {
		const struct moment *moment = &r->items[done];
		const struct moment_listener *listener = &r->listeners.items[moment->listener];

		r->now_ns = MAX(r->now_ns, moment->ts_ns);
		if (listener->take(listener->context, moment, r->now_ns, err) < 0)
			return -1;
	}
	r->kept_count = r->count -= done;
	if (done)
		memmove(r->items, r->items + done, r->count * sizeof(*r->items));
	return 0;
}

int reorder_add(struct reorder *r, struct moment moment, struct error *err)
{
	if (r->count == r->capacity && grow(r, err) < 0)
		return -1;
	r->items[r->count++] = moment;
	return r->count < REORDER_MAX_WAITING ? 0 : deliver(r, 0, err);
}

int reorder_advance(struct reorder *r, int64_t ts_ns, struct error *err)
{
	/* What is kept is sorted again, so most of a batch should be new. */
	return r->count > MIN(4 * r->kept_count + MIN_BATCH, REORDER_MAX_WAITING * 3 / 4)
		       ? deliver(r, r->holds_all ? 0 : ts_ns, err)
		       : 0;
}

int reorder_flush(struct reorder *r, struct error *err)
{
	return deliver(r, INT64_MAX, err);
}
