/*
 * From an event's text to what perf_event_open() needs, without opening anything. Each way of
 * spelling an event is a resolver: one file, and one line in the table in event.c.
 */
#pragma once

#include "record/events/pmu.h"

/* An event on one PMU. */
struct event_encoding {
	const struct pmu *pmu; /* NULL for a generic event that the kernel routes itself */
	uint32_t type;
	uint64_t config[PMU_CONFIG_WORDS];
	char scale[64]; /* as in struct record_series */
	char unit[32];
};

struct event_spec {
	char *name;
	bool exclude_user;
	bool exclude_kernel;
	bool kernel_only; /* never happens in user mode, where it would count 0 */
	ARRAY(struct event_encoding) encodings; /* one for each box, or kind of core */
};

/* Removes and returns the first event of a comma list. Commas between slashes do not count. */
struct bytes event_list_next(struct bytes *list);

/* @spec borrows from @pmus. Call event_spec_deinit() after a failure too. */
int event_spec_init(struct event_spec *spec, const struct pmu_set *pmus, struct bytes text,
		    struct error *err);
void event_spec_deinit(struct event_spec *spec);

/* The directory of the PMU that counts it. */
const char *event_encoding_source(const struct event_encoding *encoding);

/* Resolvers return 1 after filling in @spec, 0 if @text is not theirs, or -1. */
int event_resolve_generic(const struct pmu_set *pmus, struct bytes text, struct event_spec *spec,
			  struct error *err);
int event_resolve_sysfs(const struct pmu_set *pmus, struct bytes text, struct event_spec *spec,
			struct error *err);
/* For resolvers: applies perf's modifier letters. */
int event_apply_modifiers(struct event_spec *spec, struct bytes letters, struct error *err);
