/* What several resolvers use. */
#include "record/event_names/resolver.h"

#include <stdio.h>

const struct fixed_counter event_fixed_counters[FIXED_COUNTERS] = {
	{ "InstructionsRetired", 0x00c0 },
	{ "Cycles", 0x003c },
	{ "RefCycles", 0x0300 },
	{ "TopDownSlots", 0x0400 },
	{ "TopDownBadSpeculation", 0x0073 },
	{ "TopDownFrontendBound", 0x019c },
	{ "TopDownRetiring", 0x02c2 },
};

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
