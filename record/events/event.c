/* Splits lists of events and hands each to the resolver that knows its spelling. */
#include "record/events/event.h"

#include <linux/perf_event.h>

static int (*const resolvers[])(const struct pmu_set *, struct bytes, struct event_spec *,
				struct error *) = {
	event_resolve_generic,
	event_resolve_sysfs,
};

struct bytes event_list_next(struct bytes *list)
{
	struct bytes head = { list->data, 0 };
	bool in_terms = false;

	for (; head.size < list->size && (in_terms || head.data[head.size] != ','); head.size++)
		if (head.data[head.size] == '/')
			in_terms = !in_terms;

	size_t used = MIN(head.size + 1, list->size);

	list->data += used;
	list->size -= used;
	return bytes_trim(head);
}

int event_apply_modifiers(struct event_spec *spec, struct bytes letters, struct error *err)
{
	bool user = false, kernel = false;

	for (size_t i = 0; i < letters.size; i++) {
		if (letters.data[i] == 'u')
			user = true;
		else if (letters.data[i] == 'k')
			kernel = true;
		else
			return error_set(err,
					 "unknown modifier '%.*s'; use u for user mode or k for "
					 "kernel mode",
					 BYTES_ARGS(letters));
	}
	spec->exclude_user = kernel && !user;
	spec->exclude_kernel = user && !kernel;
	if (spec->kernel_only && spec->exclude_kernel)
		return error_set(err,
				 "it happens only in the kernel and would count 0; drop the :u");
	return 0;
}

static int event_spec_init(struct event_spec *spec, const struct pmu_set *pmus, struct bytes text,
			   struct error *err)
{
	*spec = (struct event_spec){ .name = bytes_copy(text) };
	if (!spec->name)
		return error_no_memory(err);
	for (size_t i = 0; i < ARRAY_SIZE(resolvers); i++) {
		int found = resolvers[i](pmus, text, spec, err);

		if (found < 0)
			return error_context(err, "event '%.*s'", BYTES_ARGS(text));
		if (found)
			return 0;
	}
	return error_set(err,
			 "unknown event '%.*s'; use one of perf's generic names, such as cycles or "
			 "task-clock, or a name in /sys/bus/event_source/devices/*/events",
			 BYTES_ARGS(text));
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
	struct event_spec **spec = ARRAY_PUSH(specs, err);

	if (!spec)
		return -1;
	*spec = allocate(1, sizeof(**spec), err);
	if (!*spec || event_spec_init(*spec, &catalog->pmus, text, err) < 0) {
		truncate_specs(specs, specs->count - 1);
		return -1;
	}
	(*spec)->group = group;
	return 0;
}

int event_catalog_init(struct event_catalog *catalog, const struct options *options,
		       struct error *err)
{
	*catalog = (struct event_catalog){ .options = options };
	return pmu_set_init(&catalog->pmus, options->sysroot, err);
}

void event_catalog_deinit(struct event_catalog *catalog)
{
	pmu_set_deinit(&catalog->pmus);
}

const char *event_encoding_source(const struct event_encoding *encoding)
{
	if (encoding->pmu)
		return encoding->pmu->name;
	return encoding->type == PERF_TYPE_SOFTWARE ? "software" : "cpu";
}
