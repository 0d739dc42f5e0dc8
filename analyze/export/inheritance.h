/*
 * A run that replaces stored parts of itself inherits their name and labels, which a user may have
 * set since. Only --name and --label of the new export take precedence. Where the replaced runs
 * disagree, the first one counts.
 */
#pragma once

#include "analyze/model/run.h"

struct inherited_label {
	char *key;
	char *value; /* may be NULL */
};

/* Zeroed, it is empty. */
struct inheritance {
	struct row_sink sink;
	struct row_sink *output;
	const struct run_options *options;
	char *name;
	ARRAY(struct inherited_label) labels;
};

void inheritance_deinit(struct inheritance *heir);

/* Both copy their text. A NULL @name or @key adds nothing. */
int inheritance_add_name(struct inheritance *heir, const char *name, struct error *err);
int inheritance_add_label(struct inheritance *heir, const char *key, const char *value,
			  struct error *err);

/* A sink that passes the new run's rows on to @output, with the inherited name and labels. */
struct row_sink *inheritance_sink(struct inheritance *heir, const struct run_options *options,
				  struct row_sink *output);
