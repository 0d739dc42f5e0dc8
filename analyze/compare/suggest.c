/* Suggests a metric in place of a gate or budget that matches nothing. */
#include "analyze/compare/print.h"
#include "format/base/spelling.h"

/* 0 if @typed fits @known as a glob, and SIZE_MAX if it is too far off to be a misspelling. */
static size_t distance(const char *typed, const char *known)
{
	if (pattern_glob_matches(typed, known))
		return 0;

	size_t edits = spelling_distance(bytes_of(typed), bytes_of(known));

	/* One more, since the distance ignores case and a match does not. */
	return edits < spelling_limit(bytes_of(typed)) ? edits + 1 : SIZE_MAX;
}

static bool is_in_catalogue(const char *name)
{
	for (size_t i = 0; i < metric_catalogue_size; i++)
		if (pattern_glob_matches(name, metric_catalogue[i].name))
			return true;
	return false;
}

struct suggestion {
	const char *name, *scope;
	size_t distance;
};

static void consider(struct suggestion *best, const struct pattern *pattern, const char *name,
		     const char *scope)
{
	size_t of_name = distance(pattern->name, name), of_scope = distance(pattern->scope, scope);

	if (!*scope != !*pattern->scope || of_name == SIZE_MAX || of_scope == SIZE_MAX ||
	    of_name + of_scope >= best->distance)
		return;
	*best = (struct suggestion){ of_name ? name : pattern->name,
				     of_scope ? scope : pattern->scope, of_name + of_scope };
}

static void suggest(struct buffer *out, const struct comparison *c, const struct pattern *pattern)
{
	struct suggestion best = { .distance = SIZE_MAX };
	/* A metric that exists, but that these runs did not record, is spelt correctly. */
	bool name_is_right = is_in_catalogue(pattern->name);

	for (size_t i = 0; i < c->metrics.count; i++) {
		const struct metric *metric = c->metrics.items[i];

		if (!name_is_right || pattern_glob_matches(pattern->name, metric->name))
			consider(&best, pattern, metric->name, metric->scope);
	}
	for (size_t i = 0; best.distance && !name_is_right && i < metric_catalogue_size; i++)
		consider(&best, pattern, metric_catalogue[i].name, pattern->scope);
	if (best.name && best.distance)
		buffer_printf(out, " Instead of %s%s%s, did you mean %s%s%s?", pattern->name,
			      *pattern->scope ? "@" : "", pattern->scope, best.name,
			      *best.scope ? "@" : "", best.scope);
}

void phrase_suggestions(struct buffer *out, const struct comparison *c)
{
	for (size_t i = 0; i < c->policy->gates.count; i++)
		suggest(out, c, &c->policy->gates.items[i].pattern);
	for (size_t i = 0; i < c->policy->budgets.count; i++)
		suggest(out, c, &c->policy->budgets.items[i].pattern);
}
