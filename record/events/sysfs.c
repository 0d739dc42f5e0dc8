/* Events that sysfs describes: PMU/ALIAS/, PMU/TERM=VALUE,.../ and a bare ALIAS on any PMU. */
#include "record/events/event.h"

static int copy_attribute(const struct pmu *pmu, struct bytes alias, const char *suffix, char *to,
			  size_t size, struct error *err)
{
	AUTO_BUFFER struct buffer storage = { 0 };
	struct bytes text;

	if (!pmu_read(pmu, "events", alias, suffix, &storage, &text) || text.size == 0)
		return 0;
	if (text.size >= size)
		return error_set(err, "%s/events/%.*s%s is too long", pmu->path, BYTES_ARGS(alias),
				 suffix);
	memcpy(to, text.data, text.size);
	to[text.size] = '\0';
	return 0;
}

static bool read_alias(const struct pmu *pmu, struct bytes alias, struct buffer *storage,
		       struct bytes *ret)
{
	/* Files such as NAME.scale hold no terms. */
	return alias.size && !memchr(alias.data, '.', alias.size) &&
	       pmu_read(pmu, "events", alias, "", storage, ret);
}

/* Whether @terms gives a value to @name. */
static bool sets_term(struct bytes terms, struct bytes name)
{
	while (terms.size) {
		struct bytes term = bytes_trim(bytes_split(&terms, ','));

		if (bytes_equal(bytes_split(&term, '='), name))
			return true;
	}
	return false;
}

/* Returns 1, 0 if @alias is not one, or -1. An alias may leave a term ("core=?") to @given. */
static int apply_alias(struct event_encoding *e, struct bytes alias, struct bytes given,
		       struct error *err)
{
	AUTO_BUFFER struct buffer storage = { 0 };
	struct bytes terms;

	if (!read_alias(e->pmu, alias, &storage, &terms))
		return 0;
	while (terms.size) {
		struct bytes term = bytes_trim(bytes_split(&terms, ','));
		struct bytes value = term;

		if (!sets_term(given, bytes_split(&value, '=')) &&
		    pmu_apply_term(e->pmu, term, e->config, err) < 0)
			return -1;
	}
	if (copy_attribute(e->pmu, alias, ".scale", e->scale, sizeof(e->scale), err) < 0 ||
	    copy_attribute(e->pmu, alias, ".unit", e->unit, sizeof(e->unit), err) < 0)
		return -1;
	return 1;
}

static int add_encoding(struct event_spec *spec, const struct pmu *pmu, struct bytes terms,
			struct error *err)
{
	struct event_encoding *encoding = ARRAY_PUSH(&spec->encodings, err);

	if (!encoding)
		return -1;
	encoding->pmu = pmu;
	encoding->type = pmu->type;
	for (struct bytes rest = terms; rest.size;) {
		struct bytes term = bytes_trim(bytes_split(&rest, ','));

		if (bytes_consume(&term, "name=") && term.size) {
			free(spec->name);
			spec->name = bytes_copy(term);
			if (!spec->name)
				return error_no_memory(err);
			continue;
		}

		int found = apply_alias(encoding, term, terms, err);

		if (found < 0 || (!found && pmu_apply_term(pmu, term, encoding->config, err) < 0))
			return -1;
	}
	return 0;
}

static int resolve_terms(const struct pmu_set *pmus, struct bytes text, struct event_spec *spec,
			 struct error *err)
{
	struct bytes name = bytes_split(&text, '/');
	struct bytes terms = bytes_split(&text, '/');

	if (terms.size == 0)
		return error_set(err, "nothing to count; write PMU/EVENT/ or PMU/TERM=VALUE/");
	for (size_t i = 0; i < pmus->all.count; i++)
		if (pmu_matches(&pmus->all.items[i], name) &&
		    add_encoding(spec, &pmus->all.items[i], terms, err) < 0)
			return -1;
	if (spec->encodings.count == 0)
		return error_set(err,
				 "this machine has no PMU '%.*s'; /sys/bus/event_source/devices "
				 "lists those it has",
				 BYTES_ARGS(name));
	bytes_consume(&text, ":");
	return event_apply_modifiers(spec, text, err) < 0 ? -1 : 1;
}

int event_resolve_sysfs(const struct pmu_set *pmus, struct bytes text, struct event_spec *spec,
			struct error *err)
{
	if (text.size && memchr(text.data, '/', text.size))
		return resolve_terms(pmus, text, spec, err);

	AUTO_BUFFER struct buffer storage = { 0 };
	struct bytes alias = bytes_split(&text, ':');
	struct bytes terms;

	for (size_t i = 0; i < pmus->all.count; i++)
		if (read_alias(&pmus->all.items[i], alias, &storage, &terms) &&
		    add_encoding(spec, &pmus->all.items[i], alias, err) < 0)
			return -1;
	if (spec->encodings.count == 0)
		return 0;
	return event_apply_modifiers(spec, text, err) < 0 ? -1 : 1;
}
