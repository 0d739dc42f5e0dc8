/* Stacks from their rows. */
#include "analyze/export/call_lists.h"

#include "analyze/rows/function_name.h"

void call_lists_deinit(struct call_lists *c)
{
	struct call_list *list;
	struct call_site *site;

	map_for_each(&c->by_id, list)
		free(list->calls.items);
	map_for_each(&c->sites, site) {
		free(site->module);
		free(site->name);
	}
	map_deinit_free(&c->by_id);
	map_deinit_free(&c->sites);
	buffer_deinit(&c->name);
	*c = (struct call_lists){ 0 };
}

static const struct call_site *obtain_site(struct call_lists *c, const union stacks_row *row,
					   struct error *err)
{
	const char *module = value_text_or(row->module, NULL);
	uint64_t address = (uint64_t)row->address.integer;
	struct call_site *site;

	c->name.size = 0;
	function_name_append(&c->name, value_text_or(row->function, NULL), module);

	const char *name = buffer_string(&c->name);
	uint64_t key = hash_bytes(bytes_of(name), hash_bytes(bytes_of(module ?: ""), address));

	if (buffer_check(&c->name, err) < 0)
		return NULL;
	for (; (site = map_get(&c->sites, key)); key++)
		if (site->address == address && strcmp(site->name, name) == 0 &&
		    strcmp(site->module ?: "", module ?: "") == 0)
			return site;
	site = map_obtain(&c->sites, key, sizeof(*site), err);
	if (!site)
		return NULL;
	*site = (struct call_site){ c->sites.count, address, row->is_system.integer,
				    module ? strdup(module) : NULL, strdup(name) };
	if (site->name && (site->module || !module))
		return site;
	error_no_memory(err);
	return NULL;
}

int call_lists_add(struct call_lists *c, const union stacks_row *row, struct error *err)
{
	const struct call_site *site = obtain_site(c, row, err);
	struct call_list *list =
		site ? map_obtain(&c->by_id, (uint64_t)row->stack_id.integer, sizeof(*list), err)
		     : NULL;
	const struct call_site **slot = list ? ARRAY_PUSH(&list->calls, err) : NULL;

	if (slot)
		*slot = site;
	return slot ? 0 : -1;
}

const struct call_list *call_lists_find(const struct call_lists *c,
					const union stack_samples_row *sample)
{
	return sample->stack_id.kind ? map_get(&c->by_id, (uint64_t)sample->stack_id.integer)
				     : NULL;
}
