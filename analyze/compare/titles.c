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

/* Appends nothing unless every run has a commit. */
static int append_commits(struct buffer *out, const struct comparison *c, enum side side,
			  sqlite3 *db, struct error *err)
{
	AUTO_BUFFER struct buffer first = { 0 };
	AUTO_BUFFER struct buffer last = { 0 }; /* the newest that is not the first */

	for (size_t i = 0; i < c->runs[side].count; i++) {
		AUTO_STATEMENT sqlite3_stmt *row = sql_prepare(
			db, err,
			"SELECT value FROM run_labels WHERE run_id = %lld AND key = 'commit' AND value != ''",
			c->runs[side].items[i].run_id);
		int status = row ? sql_step(row, err) : -1;

		if (status <= 0)
			return status;
		if (i && bytes_is(sql_bytes(row, 0), buffer_string(&first)))
			continue;
		last.size = 0;
		buffer_printf(i ? &last : &first, "%s", sql_text(row, 0));
	}
	if (first.size) {
		buffer_printf(out, last.size ? "commits " : "commit ");
		append_commit(out, buffer_string(&first));
	}
	if (last.size) {
		buffer_printf(out, " to ");
		append_commit(out, buffer_string(&last));
	}
	return buffer_check(&first, err) < 0 ? -1 : buffer_check(&last, err);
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

int comparison_titles(const struct comparison *c, const struct side_request requests[SIDE_COUNT],
		      const struct side_source sources[SIDE_COUNT], struct buffer ret[SIDE_COUNT],
		      struct error *err)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		if (requests[side].title)
			buffer_printf(&ret[side], "%s", requests[side].title);
		else if (append_commits(&ret[side], c, side, sources[side].db, err) < 0)
			return -1;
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
