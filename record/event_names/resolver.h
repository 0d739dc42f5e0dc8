/* What the resolvers have in common. Each of them understands one way of spelling an event. */
#pragma once

#include "record/event_names/catalog.h"
#include "record/event_names/event.h"
#include "record/event_names/spelling.h"

struct event_request {
	struct event_catalog *catalog;
	struct bytes text;
	uint32_t group;
	event_specs *specs;
};

struct event_visitor {
	void (*visit)(void *context, const char *name, const char *source, const char *description);
	void *context;
};

/* Resolvers return 1 after adding specs, 0 if the text is not theirs, or -1. */
int event_resolve_generic(const struct event_request *request, struct error *err);
int event_resolve_pcm(const struct event_request *request, struct error *err);
int event_resolve_sysfs(const struct event_request *request, struct error *err);
int event_resolve_named(const struct event_request *request, struct error *err);
int event_resolve_libpfm(const struct event_request *request, struct error *err);

/* These pass every name that a resolver knows to @visitor. */
void event_visit_generic(const struct event_visitor *visitor);
void event_visit_sysfs(const struct pmu_set *pmus, const struct event_visitor *visitor);
int event_visit_named(struct event_catalog *catalog, const struct event_visitor *visitor,
		      struct error *err);
void event_visit_libpfm(struct event_catalog *catalog, const struct event_visitor *visitor);

/* Appends a spec without encodings. */
struct event_spec *event_add_spec(const struct event_request *request, struct bytes name,
				  struct bytes family, struct error *err);

/* Applies a colon list of pcm's modifiers and perf's letters to @spec, the request's last. */
int event_apply_modifiers(const struct event_request *request, struct event_spec *spec,
			  struct bytes modifiers, struct error *err);
bool event_is_modifier(struct bytes text);
/* Appends the top-down metrics that @slots leads. */
int event_add_topdown(const struct event_request *request, const struct event_spec *slots,
		      struct error *err);

/* Intel's fixed counters, in the hardware's order. */
#define FIXED_COUNTERS 7
#define FIXED_SLOTS 3
#define UNCORE_FIXED_CONFIG 0xff

struct fixed_counter {
	const char *name; /* as pcm prints it */
	uint64_t config;
};

extern const struct fixed_counter event_fixed_counters[FIXED_COUNTERS];
