/* Names a side by its commits, or by what was typed for it. */
#include "analyze/compare/titles.h"

#define FULL_HASH_DIGITS 40
#define SHORT_HASH_DIGITS 8

static void append_commit(struct buffer *out, const char *commit)
{
	size_t size = strlen(commit);
	bool is_hash = size >= FULL_HASH_DIGITS && strspn(commit, "0123456789abcdef") == size;

	buffer_printf(out, "%.*s", is_hash ? SHORT_HASH_DIGITS : (int)size, commit);
}

static const char *commit_of(const struct compared_run *run)
{
	for (size_t i = 0; i < run->labels.count; i++)
		if (strcmp(run->labels.items[i].key, "commit") == 0)
			return run->labels.items[i].value;
	return "";
}

/* Appends nothing unless every run has a commit. */
static void append_commits(struct buffer *out, const struct comparison *c, enum side side)
{
	const char *first = NULL, *last = NULL; /* the newest that is not the first */

	for (size_t i = 0; i < c->runs[side].count; i++) {
		const char *commit = commit_of(&c->runs[side].items[i]);

		if (!*commit)
			return;
		if (!first)
			first = commit;
		else if (strcmp(commit, first) != 0)
			last = commit;
	}
	if (first) {
		buffer_printf(out, last ? "commits " : "commit ");
		append_commit(out, first);
	}
	if (last) {
		buffer_printf(out, " to ");
		append_commit(out, last);
	}
}

static void append_operands(struct buffer *out, const struct side_request *request)
{
	const string_list *operands = &request->operands, *labels = &request->selection.labels;

	if (!operands->count)
		return;
	buffer_printf(out, "%s", operands->items[0]);
	if (operands->count > 1)
		buffer_printf(out, " and %zu more", operands->count - 1);
	for (size_t i = 0; i < labels->count; i++)
		buffer_printf(out, "%s%s", i ? " and " : " with ", labels->items[i]);
}

int comparison_titles(const struct comparison *c, struct buffer ret[SIDE_COUNT], struct error *err)
{
	const struct side_request *requests = c->requests;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		if (requests[side].title)
			buffer_printf(&ret[side], "%s", requests[side].title);
		else
			append_commits(&ret[side], c, side);
	}

	bool same = strcmp(buffer_string(&ret[SIDE_BASE]), buffer_string(&ret[SIDE_NEW])) == 0;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		if (same && !requests[side].title)
			ret[side].size = 0;
		if (!ret[side].size)
			append_operands(&ret[side], &requests[side]);
		if (buffer_check(&ret[side], err) < 0)
			return -1;
	}
	return 0;
}
