/* Builds and frees resolved events. */
#include "record/event_names/event.h"

#include <linux/perf_event.h>

struct event_encoding *event_add_encoding(struct event_spec *spec, const struct pmu *pmu,
					  struct error *err)
{
	struct event_encoding *encoding = ARRAY_PUSH(&spec->encodings, err);

	if (encoding)
		*encoding = (struct event_encoding){ .pmu = pmu,
						     .type = pmu ? pmu->type : PERF_TYPE_RAW };
	return encoding;
}

void event_specs_truncate(event_specs *specs, size_t count)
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
	event_specs_truncate(specs, 0);
	free((void *)specs->items);
	*specs = (event_specs){ 0 };
}

const char *event_encoding_source(const struct event_encoding *encoding)
{
	if (encoding->pmu)
		return encoding->pmu->name;
	return encoding->type == PERF_TYPE_SOFTWARE ? "software" : "cpu";
}
