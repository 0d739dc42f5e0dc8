/* What the files that each understand one spelling of an event have in common. */
#pragma once

#include <strings.h>

#include "record/events/event.h"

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

void event_visit_generic(const struct event_visitor *visitor);
void event_visit_sysfs(const struct pmu_set *pmus, const struct event_visitor *visitor);
int event_visit_named(struct event_catalog *catalog, const struct event_visitor *visitor,
		      struct error *err);
void event_visit_libpfm(struct event_catalog *catalog, const struct event_visitor *visitor);
void event_libpfm_destroy(struct event_libpfm *library);

/* Fails with the nearest known name, or with where more names can be had. */
int event_fail_unknown(struct event_catalog *catalog, struct bytes text, struct error *err);

/* Appends a spec without encodings. */
struct event_spec *event_add_spec(const struct event_request *request, struct bytes name,
				  struct bytes family, struct error *err);
struct event_encoding *event_add_encoding(struct event_spec *spec, const struct pmu *pmu,
					  struct error *err);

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
uint64_t event_fixed_config(size_t counter);

/* Removes the first term of a comma list. Commas in quotes do not count. */
struct bytes event_next_term(struct bytes *terms);
/* Splits PMU/TERMS/REST, where the second slash is optional. False without a slash. */
bool event_split_terms(struct bytes text, struct bytes *pmu, struct bytes *terms,
		       struct bytes *rest);
/* Whether @term is name=NAME; gives the name without quotes. */
bool event_name_term(struct bytes term, struct bytes *ret);

static inline bool word_is(struct bytes word, const char *string)
{
	return word.size == strlen(string) &&
	       (word.size == 0 || strncasecmp(word.data, string, word.size) == 0);
}

/* As bytes_consume(), in any letter case. */
static inline bool word_consume(struct bytes *word, const char *prefix)
{
	size_t size = strlen(prefix);

	if (word->size < size || !word_is((struct bytes){ word->data, size }, prefix))
		return false;
	*word = (struct bytes){ word->data + size, word->size - size };
	return true;
}

/* A lower-case copy of @word, kept in @storage. */
struct bytes word_lower(struct bytes word, struct buffer *storage);
