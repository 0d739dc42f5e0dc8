/* Offers an event's text to each resolver in turn, until one knows its spelling. */
#include "record/event_names/resolve.h"

#include "record/event_names/list.h"
#include "record/event_names/resolver.h"

/* The cheapest resolvers are asked first. */
static int (*const resolvers[])(const struct event_request *, struct error *) = {
	event_resolve_generic, event_resolve_pcm,    event_resolve_sysfs,
	event_resolve_named,   event_resolve_libpfm,
};

int event_resolve(struct event_catalog *catalog, struct bytes text, uint32_t group,
		  event_specs *specs, struct error *err)
{
	const struct event_request request = { catalog, text, group, specs };
	size_t before = specs->count;

	for (size_t i = 0; i < ARRAY_SIZE(resolvers); i++) {
		int found = resolvers[i](&request, err);

		if (found > 0)
			return 0;
		event_specs_truncate(specs, before);
		if (found < 0)
			return error_context(err, "event '%.*s'", BYTES_ARGS(text));
	}
	return event_fail_unknown(catalog, text, err);
}
