/* Hands an event's text to the resolver that knows its spelling, and owns the results. */
#include <linux/perf_event.h>

#include "record/event_names/names.h"
#include "record/event_names/resolver.h"

/* Those that cost least come first. */
static int (*const resolvers[])(const struct event_request *, struct error *) = {
	event_resolve_generic, event_resolve_pcm,    event_resolve_sysfs,
	event_resolve_named,   event_resolve_libpfm,
};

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
	event_names_destroy(catalog->names);
	event_libpfm_destroy(catalog->libpfm);
	pmu_set_deinit(&catalog->pmus);
	*catalog = (struct event_catalog){ 0 };
}

struct event_spec *event_add_spec(const struct event_request *request, struct bytes name,
				  struct bytes family, struct error *err)
{
	struct event_spec **slot = ARRAY_PUSH(request->specs, err);
	struct event_spec *spec = slot ? allocate(1, sizeof(*spec), err) : NULL;

	if (!spec)
		return NULL;
	*slot = spec;
	spec->group = request->group;
	(void)snprintf(spec->family, sizeof(spec->family), "%.*s", BYTES_ARGS(family));
	spec->name = bytes_copy(name);
	if (spec->name)
		return spec;
	error_no_memory(err);
	return NULL;
}

struct event_encoding *event_add_encoding(struct event_spec *spec, const struct pmu *pmu,
					  struct error *err)
{
	struct event_encoding *encoding = ARRAY_PUSH(&spec->encodings, err);

	if (encoding)
		*encoding = (struct event_encoding){ .pmu = pmu,
						     .type = pmu ? pmu->type : PERF_TYPE_RAW };
	return encoding;
}

static void truncate_specs(event_specs *specs, size_t count)
{
	while (specs->count > count) {
		struct event_spec *spec = specs->items[--specs->count];

		if (spec) {
			free(spec->name);
			free(spec->encodings.items);
		}
		free(spec);
	}
}

void event_specs_deinit(event_specs *specs)
{
	truncate_specs(specs, 0);
	free((void *)specs->items);
	*specs = (event_specs){ 0 };
}

int event_resolve(struct event_catalog *catalog, struct bytes text, uint32_t group,
		  event_specs *specs, struct error *err)
{
	const struct event_request request = { catalog, text, group, specs };
	size_t before = specs->count;

	for (size_t i = 0; i < ARRAY_SIZE(resolvers); i++) {
		int found = resolvers[i](&request, err);

		if (found > 0)
			return 0;
		truncate_specs(specs, before);
		if (found < 0)
			return error_context(err, "event '%.*s'", BYTES_ARGS(text));
	}
	return event_fail_unknown(catalog, text, err);
}

const char *event_encoding_source(const struct event_encoding *encoding)
{
	if (encoding->pmu)
		return encoding->pmu->name;
	return encoding->type == PERF_TYPE_SOFTWARE ? "software" : "cpu";
}
