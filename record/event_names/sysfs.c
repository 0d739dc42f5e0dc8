/* perf's spellings: PMU/ALIAS/, PMU/TERM=VALUE,.../, a bare ALIAS on any PMU, and rHEX. */
#include <dirent.h>

#include "format/base/units.h"
#include "record/event_names/family.h"
#include "record/event_names/resolver.h"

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

/* Sets *@ret to the number in a word such as r00c5. */
static bool parse_raw(struct bytes word, uint64_t *ret)
{
	char number[24];

	if (!word_consume(&word, "r") || word.size > 18)
		return false;
	word_consume(&word, "0x");
	(void)snprintf(number, sizeof(number), "0x%.*s", BYTES_ARGS(word));
	return units_parse_u64(bytes_of(number), ret);
}

/* Intel's top-down metrics have event 0 and a umask from 0x80, on a PMU that counts slots. */
static bool is_topdown_metric(const struct event_encoding *e)
{
	AUTO_BUFFER struct buffer storage = { 0 };
	struct bytes terms;

	return (e->config[0] & ~UINT64_C(0x700)) == 0x8000 &&
	       read_alias(e->pmu, bytes_of("slots"), &storage, &terms);
}

static int apply_term(struct event_encoding *e, struct bytes term, struct bytes given,
		      struct error *err)
{
	AUTO_BUFFER struct buffer storage = { 0 };
	struct bytes lower = word_lower(term, &storage);
	int found = apply_alias(e, term, given, err);

	if (!found && !bytes_equal(lower, term))
		found = apply_alias(e, lower, given, err);
	if (found || parse_raw(term, &e->config[0]))
		return found;
	return pmu_apply_term(e->pmu, lower, e->config, err);
}

static int add_encoding(struct event_spec *spec, const struct pmu *pmu, struct bytes terms,
			struct error *err)
{
	struct event_encoding *encoding = event_add_encoding(spec, pmu, err);
	struct bytes name;

	if (!encoding)
		return -1;
	for (struct bytes rest = terms; rest.size;) {
		struct bytes term = event_next_term(&rest);

		if (event_name_term(term, &name)) {
			free(spec->name);
			spec->name = bytes_copy(name);
			if (!spec->name)
				return error_no_memory(err);
		} else if (apply_term(encoding, term, terms, err) < 0) {
			return -1;
		}
	}
	spec->needs_leader |= is_topdown_metric(encoding);
	if (strcmp(spec->family, "core") != 0) {
		name = pmu->core && strncmp(pmu->name, "cpu_", 4) != 0
			       ? bytes_of("core")
			       : family_of_directory(pmu->name);
		(void)snprintf(spec->family, sizeof(spec->family), "%.*s", BYTES_ARGS(name));
	}
	return 0;
}

/* Adds nothing if there is no such PMU. */
static int add_on_pmu(struct event_catalog *catalog, struct event_spec *spec, struct bytes name,
		      struct bytes terms, struct error *err)
{
	AUTO_BUFFER struct buffer storage = { 0 };
	AUTO(pmu_list_deinit) pmu_list others = { 0 };
	struct bytes lower = word_lower(name, &storage);
	struct pmu_family family;

	for (size_t i = 0; i < catalog->pmus.all.count; i++) {
		const struct pmu *pmu = &catalog->pmus.all.items[i];

		if ((pmu_matches(pmu, name) || pmu_matches(pmu, lower)) &&
		    add_encoding(spec, pmu, terms, err) < 0)
			return -1;
	}
	if (spec->encodings.count)
		return 0;
	if (family_find_pmus(catalog,
			     family_lookup(name, &family) ? family.directories : lower.data,
			     &others, err) < 0)
		return -1;
	for (size_t i = 0; i < others.count; i++)
		if (add_encoding(spec, others.items[i], terms, err) < 0)
			return -1;
	return 0;
}

static int add_bare(struct event_catalog *catalog, struct event_spec *spec, struct bytes name,
		    struct error *err)
{
	AUTO_BUFFER struct buffer storage = { 0 };
	AUTO_BUFFER struct buffer lower = { 0 };
	struct bytes terms;
	uint64_t config;

	word_lower(name, &lower);
	for (size_t i = 0; i < catalog->pmus.all.count; i++) {
		const struct pmu *pmu = &catalog->pmus.all.items[i];

		if ((read_alias(pmu, name, &storage, &terms) ||
		     read_alias(pmu, buffer_bytes(&lower), &storage, &terms)) &&
		    add_encoding(spec, pmu, name, err) < 0)
			return -1;
	}
	if (spec->encodings.count || !parse_raw(name, &config))
		return 0;
	if (add_on_pmu(catalog, spec, bytes_of("cpu"), name, err) < 0)
		return -1;
	if (spec->encodings.count)
		return 0;

	struct event_encoding *encoding = event_add_encoding(spec, NULL, err);

	if (!encoding)
		return -1;
	encoding->config[0] = config;
	memcpy(spec->family, "core", sizeof("core"));
	return 0;
}

int event_resolve_sysfs(const struct event_request *request, struct error *err)
{
	struct event_spec *spec = event_add_spec(request, request->text, bytes_of(""), err);
	struct bytes name, terms, modifiers = request->text;

	if (!spec)
		return -1;
	if (event_split_terms(request->text, &name, &terms, &modifiers)) {
		AUTO_BUFFER struct buffer storage = { 0 };

		if (terms.size == 0)
			return error_set(err,
					 "nothing to count; write PMU/EVENT/ or PMU/TERM=VALUE/");
		name = name.size ? name : bytes_of("cpu");
		if (add_on_pmu(request->catalog, spec, name, terms, err) < 0)
			return -1;
		if (!spec->encodings.count)
			return family_fail_missing(word_lower(name, &storage).data, err);
	} else if (add_bare(request->catalog, spec, bytes_split(&modifiers, ':'), err) < 0) {
		return -1;
	}
	if (!spec->encodings.count)
		return 0;
	return event_apply_modifiers(request, spec, modifiers, err) < 0 ? -1 : 1;
}

static void visit_aliases(const struct pmu *pmu, struct bytes unit,
			  const struct event_visitor *visitor)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_BUFFER struct buffer storage = { 0 };
	struct dirent **entries = NULL;
	struct bytes terms;

	buffer_printf(&text, "%s/events", pmu->path);

	int count = scandir(buffer_string(&text), &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		if (read_alias(pmu, bytes_of(entries[i]->d_name), &storage, &terms)) {
			AUTO_FREE char *description = bytes_copy(terms);

			text.size = 0;
			buffer_printf(&text, "%.*s/%s/", BYTES_ARGS(unit), entries[i]->d_name);
			visitor->visit(visitor->context, buffer_string(&text), "sysfs",
				       description ? description : "");
		}
		free(entries[i]);
	}
	free((void *)entries);
}

void event_visit_sysfs(const struct pmu_set *pmus, const struct event_visitor *visitor)
{
	struct bytes previous = { 0 };

	for (size_t i = 0; i < pmus->all.count; i++) {
		const struct pmu *pmu = &pmus->all.items[i];
		struct bytes unit =
			pmu->uncore ? family_of_directory(pmu->name) : bytes_of(pmu->name);

		if (!bytes_equal(unit, previous))
			visit_aliases(pmu, unit, visitor);
		previous = unit;
	}
}
