/* Walks every source of names, to print matches or to find the nearest to a misspelt one. */
#include "record/event_names/list.h"

#include <fnmatch.h>

#include "format/base/spelling.h"
#include "format/base/text.h"
#include "record/event_names/resolver.h"
#include "record/event_names/vendor_lists.h"

struct listing {
	const char *pattern;
	FILE *out;
	struct buffer line;
	size_t count;
};

struct suggestion {
	struct bytes wanted;
	size_t distance; /* of the nearest name so far */
	char name[SPELLING_MAX_NAME + 1];
};

static int visit_all(struct event_catalog *catalog, const struct event_visitor *visitor,
		     struct error *err)
{
	event_visit_generic(visitor);
	event_visit_sysfs(&catalog->pmus, visitor);
	if (event_visit_named(catalog, visitor, err) < 0)
		return -1;
	event_visit_libpfm(catalog, visitor);
	return 0;
}

static void print_match(void *context, const char *name, const char *source,
			const char *description)
{
	struct listing *listing = context;
	const char *const columns[] = { name, source, description };

	if (!strcasestr(name, listing->pattern) && !strcasestr(description, listing->pattern) &&
	    fnmatch(listing->pattern, name, FNM_CASEFOLD) != 0)
		return;
	listing->line.size = 0;
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		text_append_printable(&listing->line, bytes_of(columns[i]));
		buffer_append(&listing->line, i + 1 < ARRAY_SIZE(columns) ? "\t" : "\n", 1);
	}
	(void)fputs(buffer_string(&listing->line), listing->out);
	listing->count++;
}

int event_list_print(const struct options *options, FILE *out, struct error *err)
{
	AUTO(event_catalog_deinit) struct event_catalog catalog = { 0 };
	struct listing listing = { .pattern = options->list_pattern ? options->list_pattern : "",
				   .out = out };
	int result = event_catalog_init(&catalog, options, err);

	if (result == 0)
		result = visit_all(&catalog, &(struct event_visitor){ print_match, &listing }, err);
	if (result == 0)
		result = buffer_check(&listing.line, err);
	buffer_deinit(&listing.line);
	if (result < 0)
		return -1;
	if (catalog.lists->note[0])
		text_message("names may be missing: %s", catalog.lists->note);
	if (!listing.count)
		text_message("no event matches '%s'; --event-dir adds the vendors' lists",
			     listing.pattern);
	return 0;
}

static void keep_nearest(void *context, const char *name, const char *source,
			 const char *description)
{
	struct suggestion *best = context;
	struct bytes candidate = bytes_of(name);

	(void)source;
	(void)description;
	if (strchr(name, '/')) {
		bytes_split(&candidate, '/');
		candidate = bytes_split(&candidate, '/');
	}

	size_t distance = spelling_distance(best->wanted, candidate);

	if (distance && distance < best->distance) {
		best->distance = distance;
		(void)snprintf(best->name, sizeof(best->name), "%.*s", BYTES_ARGS(candidate));
	}
}

int event_fail_unknown(struct event_catalog *catalog, struct bytes text, struct error *err)
{
	struct bytes rest = text;
	struct suggestion best = { .wanted = bytes_split(&rest, ':') };

	best.distance = spelling_limit(best.wanted);
	if (visit_all(catalog, &(struct event_visitor){ keep_nearest, &best }, err) < 0)
		return -1;
	error_format(err, 0, "unknown event '%.*s'", BYTES_ARGS(text));
	if (catalog->lists->note[0])
		error_add_remedy(err, "%s", catalog->lists->note);
	if (best.name[0])
		return error_remedy(err, "did you mean %s?", best.name);
	return error_remedy(err, "--list shows the known names%s",
			    catalog->lists->files.count
				    ? ""
				    : ", and --event-dir adds Intel's or the kernel's JSON lists");
}
