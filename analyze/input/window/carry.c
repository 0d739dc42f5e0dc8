/* Keeps the latest record about each subject. */
#include "analyze/input/window/carry.h"

struct carried {
	uint64_t arrival;
	struct buffer encoded;
};

void carry_deinit(struct carry *c)
{
	struct carried *item;

	map_for_each(&c->by_subject, item)
		buffer_deinit(&item->encoded);
	map_deinit_free(&c->by_subject);
}

static uint64_t hash_pair(int64_t a, int64_t b)
{
	return hash_u64((uint64_t)a) + (uint64_t)b;
}

/* What @r is about, among records of its type. False if it says nothing that lasts. */
static bool find_subject(const struct record *r, uint64_t *ret)
{
	switch (r->type) {
	case RECORD_TASK: /* one that lacks the name or the process does not replace the other */
		*ret = hash_pair(r->task.tid, (r->task.pid == UNKNOWN) * 2 + !r->task.name.size);
		return true;
	case RECORD_THREAD:
		*ret = (uint64_t)r->thread.tid;
		return true;
	case RECORD_POLL:
		*ret = 0;
		return true;
	case RECORD_COUNTER:
		*ret = r->counter.series;
		return true;
	case RECORD_REGISTER:
		*ret = r->reg.series;
		return true;
	case RECORD_SENSOR:
		*ret = hash_bytes(
			r->sensor.name,
			hash_bytes(r->sensor.device, hash_pair(r->sensor.pid, r->sensor.client)));
		return true;
	case RECORD_PRESENT:
		*ret = hash_pair(r->present.call.pid, r->present.swapchain);
		return true;
	case RECORD_FRAME:
		*ret = (uint64_t)r->frame.pid;
		return true;
	case RECORD_MODULE:
		*ret = (uint64_t)r->module.id;
		return true;
	case RECORD_LOCATION:
		*ret = (uint64_t)r->location.id;
		return true;
	case RECORD_STACK:
		*ret = (uint64_t)r->stack.id;
		return true;
	default:
		return false;
	}
}

static bool is_part_of_stack(enum record_type type)
{
	return type == RECORD_MODULE || type == RECORD_LOCATION || type == RECORD_STACK;
}

int carry_take(struct carry *c, const struct record *record, struct error *err)
{
	uint64_t subject;

	if (!find_subject(record, &subject))
		return 0;

	struct carried *item =
		map_obtain(&c->by_subject, hash_u64(subject) + record->type, sizeof(*item), err);

	if (!item)
		return -1;
	/* A later piece repeats some of these, and the first must stay before its users. */
	if (item->encoded.size && is_part_of_stack(record->type))
		return 0;
	item->arrival = c->arrivals++;
	item->encoded.size = 0;
	record_encode(record, &item->encoded);
	return buffer_check(&item->encoded, err);
}

static int compare_arrivals(const void *left, const void *right)
{
	const struct carried *a = left, *b = right;

	return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

int carry_write(const struct carry *c, struct buffer *out, struct error *err)
{
	AUTO_FREE struct carried *sorted = allocate(c->by_subject.count + 1, sizeof(*sorted), err);
	const struct carried *item;
	size_t count = 0;

	if (!sorted)
		return -1;
	map_for_each(&c->by_subject, item)
		sorted[count++] = *item;
	qsort(sorted, count, sizeof(*sorted), compare_arrivals);
	for (size_t i = 0; i < count; i++)
		buffer_append(out, sorted[i].encoded.data, sorted[i].encoded.size);
	return buffer_check(out, err);
}
