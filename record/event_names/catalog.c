/* Owns what the resolvers load, so that each thing is loaded once. */
#include "record/event_names/catalog.h"

#include "record/event_names/libpfm_library.h"
#include "record/event_names/vendor_lists.h"

int event_catalog_init(struct event_catalog *catalog, const struct options *options,
		       struct error *err)
{
	*catalog = (struct event_catalog){ .options = options };
	return pmu_set_init(&catalog->pmus, options->sysroot, err);
}

void event_catalog_deinit(struct event_catalog *catalog)
{
	for (size_t i = 0; i < catalog->assumed.count; i++) {
		if (catalog->assumed.items[i])
			free(catalog->assumed.items[i]->name);
		free(catalog->assumed.items[i]);
	}
	free((void *)catalog->assumed.items);
	vendor_lists_destroy(catalog->lists);
	libpfm_destroy(catalog->libpfm);
	pmu_set_deinit(&catalog->pmus);
	*catalog = (struct event_catalog){ 0 };
}

struct vendor_lists *event_catalog_lists(struct event_catalog *catalog, struct error *err)
{
	if (!catalog->lists)
		catalog->lists = vendor_lists_create(catalog->options, &catalog->pmus, err);
	return catalog->lists;
}
