/* Parses, in place, the CSV that partition.c writes: text is quoted, and rows end with LF. */
#include "analyze/export/dataset/table.h"

#include <errno.h>
#include <zlib.h>

#include "format/base/units.h"

#define READ_SIZE 4096
#define MAX_SIZE (256 << 20)

static int load(const char *path, struct buffer *ret, struct error *err)
{
	gzFile file = gzopen(path, "re");
	int count = 1;

	if (!file)
		return error_errno(err, errno, "cannot open %s", path);
	for (char *to;
	     count > 0 && ret->size < MAX_SIZE && (to = buffer_reserve(ret, READ_SIZE));) {
		count = gzread(file, to, READ_SIZE);
		ret->size += (size_t)MAX(count, 0);
	}
	if (gzclose(file) != Z_OK || count)
		return error_set(err, "%s is damaged or too large; remove its directory", path);
	buffer_append(ret, "", 1);
	return buffer_check(ret, err);
}

/* Ends the cell at t->unread with a NUL, and moves past it. Returns the character that ended it. */
static char take_cell(struct dataset_table *t, const char **ret)
{
	char *from = t->unread, *to = from;

	*ret = strchr(",\n", *from) ? NULL : from;
	for (bool quoted = false; *from && (quoted || !strchr(",\n", *from)); from++) {
		if (*from == '"' && !(quoted && from[1] == '"'))
			quoted = !quoted;
		else
			*to++ = *from == '"' ? *from++ : *from;
	}

	char end = *from;

	*to = '\0';
	t->unread = from + (end != '\0');
	return end;
}

static int take_row(struct dataset_table *t, string_list *ret, struct error *err)
{
	const char *cell;

	ret->count = 0;
	if (!*t->unread)
		return 0;
	for (char end = ','; end == ',';) {
		end = take_cell(t, &cell);
		if (string_list_append(ret, cell, err) < 0)
			return -1;
	}
	return 1;
}

int dataset_table_init(struct dataset_table *t, const char *directory, int64_t run_id,
		       enum table_id id, struct error *err)
{
	AUTO_BUFFER struct buffer path = { 0 };

	*t = (struct dataset_table){ 0 };
	buffer_printf(&path, "%s/run_id=%lld/%s.csv.gz", directory, (long long)run_id,
		      tables[id].name);
	if (buffer_check(&path, err) < 0 || load(buffer_string(&path), &t->text, err) < 0)
		return -1;
	t->unread = t->text.data;
	return take_row(t, &t->names, err) < 0 ? -1 : 0;
}

void dataset_table_deinit(struct dataset_table *t)
{
	buffer_deinit(&t->text);
	string_list_deinit(&t->names);
	string_list_deinit(&t->cells);
}

int dataset_table_next(struct dataset_table *t, struct error *err)
{
	return take_row(t, &t->cells, err);
}

const char *dataset_table_text(const struct dataset_table *t, const char *column)
{
	for (size_t i = 0; i < MIN(t->names.count, t->cells.count); i++)
		if (bytes_is(bytes_of(t->names.items[i]), column))
			return t->cells.items[i];
	return NULL;
}

int64_t dataset_table_integer(const struct dataset_table *t, const char *column)
{
	uint64_t number;

	if (!units_parse_u64(bytes_of(dataset_table_text(t, column)), &number) ||
	    number > INT64_MAX)
		return UNKNOWN;
	return (int64_t)number;
}
