/* A list of edges, with a radix sort. */
#include "analyze/trackers/frames/edges.h"

#define FIRST_CAPACITY 1024
#define DIGIT_BITS 11
#define DIGIT_VALUES (1U << DIGIT_BITS)

void edge_list_deinit(struct edge_list *list)
{
	free(list->items);
	free(list->scratch);
}

int edge_list_grow(struct edge_list *list, struct error *err)
{
	size_t capacity = MAX(2 * list->capacity, FIRST_CAPACITY);
	struct edge *items = reallocarray(list->items, capacity, sizeof(*items));

	if (!items)
		return error_no_memory(err);
	list->items = items;
	free(list->scratch);
	list->scratch = allocate(capacity, sizeof(*items), err);
	list->capacity = capacity;
	return list->scratch ? 0 : -1;
}

static size_t digit_of(const struct edge *edge, int64_t first_ns, unsigned shift)
{
	return ((uint64_t)edge->ts_ns - (uint64_t)first_ns) >> shift & (DIGIT_VALUES - 1);
}

static void sort_by_digit(struct edge_list *list, int64_t first_ns, unsigned shift)
{
	struct edge *from = list->items, *to = list->scratch;
	uint32_t places[DIGIT_VALUES] = { 0 }, total = 0;

	for (size_t i = 0; i < list->count; i++)
		places[digit_of(&from[i], first_ns, shift)]++;
	for (size_t digit = 0; digit < DIGIT_VALUES; digit++) {
		uint32_t count = places[digit];

		places[digit] = total;
		total += count;
	}
	for (size_t i = 0; i < list->count; i++)
		to[places[digit_of(&from[i], first_ns, shift)]++] = from[i];
	list->items = to;
	list->scratch = from;
}

void edge_list_sort(struct edge_list *list)
{
	int64_t first_ns = INT64_MAX, last_ns = INT64_MIN;

	for (size_t i = 0; i < list->count; i++) {
		first_ns = MIN(first_ns, list->items[i].ts_ns);
		last_ns = MAX(last_ns, list->items[i].ts_ns);
	}

	uint64_t range = list->count ? (uint64_t)last_ns - (uint64_t)first_ns : 0;
	for (unsigned shift = 0; shift < 64 && range >> shift; shift += DIGIT_BITS)
		sort_by_digit(list, first_ns, shift);
}

void edge_list_drop_first(struct edge_list *list, size_t count)
{
	list->count -= count;
	if (count)
		memmove(list->items, list->items + count, list->count * sizeof(*list->items));
}
