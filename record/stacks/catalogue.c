/* Entries are found by a 64-bit hash alone. In a full table, two share one in 1 run of 10^8. */
#include "record/stacks/catalogue.h"

/* With the tables, that is about 40 MiB. Past it all are forgotten, and get new ids. */
#define MAX_ENTRIES 500000

struct entry {
	int64_t id;
	struct described described;
};

static void forget(struct catalogue *c)
{
	map_deinit_free(&c->locations);
	map_deinit_free(&c->stacks);
	c->locations = c->stacks = (struct map){ 0 };
}

void catalogue_deinit(struct catalogue *c)
{
	forget(c);
	buffer_deinit(&c->name);
}

void catalogue_begin_piece(struct catalogue *c)
{
	c->pieces++;
}

/* Whether it must be written now. A sample may be a little earlier than the one before it. */
static bool is_due(const struct catalogue *c, struct described *described, int64_t ts_ns)
{
	if (described->piece == c->pieces + 1 && described->ts_ns <= ts_ns)
		return false;
	*described = (struct described){ c->pieces + 1, ts_ns };
	return true;
}

static struct entry *obtain(struct map *map, uint64_t key, int64_t *next_id, struct error *err)
{
	struct entry *entry = map_obtain(map, key, sizeof(*entry), err);

	if (entry && !entry->described.piece)
		entry->id = (*next_id)++;
	return entry;
}

static void put_module(const struct catalogue *c, const struct image *image, int64_t ts_ns)
{
	struct bytes raw = image->module ? module_build_id(image->module) : (struct bytes){ 0 };
	AUTO_BUFFER struct buffer hex = { 0 };

	for (size_t i = 0; i < raw.size; i++)
		buffer_printf(&hex, "%02x", (uint8_t)raw.data[i]);
	source_put(c->host,
		   &(struct record){ RECORD_MODULE, ts_ns,
				     .module = { image->id, image->is_kernel, bytes_of(image->path),
						 buffer_bytes(&hex) } });
}

static const struct entry *put_location(struct catalogue *c, const struct call *call, uint64_t key,
					int64_t ts_ns, struct error *err)
{
	struct entry *entry = obtain(&c->locations, key, &c->next_location, err);
	struct image *image = call->image;
	struct bytes name = bytes_of(call->name);

	if (!entry || !is_due(c, &entry->described, ts_ns))
		return entry;
	if (is_due(c, &image->described, ts_ns))
		put_module(c, image, ts_ns);
	if (!call->name && image->module &&
	    module_function(image->module, call->address, &c->name, NULL))
		name = buffer_bytes(&c->name);
	source_put(c->host,
		   &(struct record){ RECORD_LOCATION, ts_ns,
				     .location = { entry->id, image->id, call->address, name } });
	return entry;
}

static uint64_t combine(uint64_t a, uint64_t b)
{
	return hash_u64(hash_u64(a + 1) + b);
}

int catalogue_add(struct catalogue *c, const struct call *calls, size_t count, int64_t ts_ns,
		  int64_t *ret, struct error *err)
{
	int64_t caller = UNKNOWN;

	if (c->stacks.count + c->locations.count > MAX_ENTRIES)
		forget(c);
	for (size_t i = count; i-- > 0;) {
		const struct call *call = &calls[i];
		uint64_t key = combine((uint64_t)call->image->id, call->address);

		key = call->name ? hash_bytes(bytes_of(call->name), key) : key;
		call->image->used_ns = ts_ns;

		struct entry *stack =
			obtain(&c->stacks, combine((uint64_t)caller, key), &c->next_stack, err);

		if (!stack)
			return -1;
		if (is_due(c, &stack->described, ts_ns)) {
			const struct entry *location = put_location(c, call, key, ts_ns, err);

			if (!location)
				return -1;
			source_put(c->host, &(struct record){
						    RECORD_STACK, ts_ns,
						    .stack = { stack->id, caller, location->id } });
		}
		caller = stack->id;
	}
	*ret = caller;
	return 0;
}
