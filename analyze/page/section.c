/* Encodes the page's tables; section.h has the format. */
#include "analyze/page/section.h"

#include <zlib.h>

#include "analyze/print/html.h"
#include "format/base/text.h"

/* Times are noise in their low bytes, so higher levels take longer and gain little. */
#define DEFLATE_LEVEL 4

enum cell_type {
	CELL_NULL,
	CELL_INTEGER,
	CELL_TEXT,
	CELL_REAL
};

void section_deinit(struct section *s)
{
	for (size_t i = 0; i < s->columns.count; i++) {
		buffer_deinit(&s->columns.items[i].types);
		buffer_deinit(&s->columns.items[i].values);
	}
	free(s->columns.items);
}

/* Whether a column of this name is close to its value in the row before. */
static bool is_sequence(const char *name)
{
	static const char *const names[] = { "at",	 "from", "to",	 "job_id", "behind_job_id",
					     "frame_id", "seq",	 "seqno" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

int section_add_columns(struct section *s, const char *const *names, size_t count,
			struct error *err)
{
	for (size_t i = 0; i < count; i++) {
		struct section_column *column = ARRAY_PUSH(&s->columns, err);

		if (!column)
			return -1;
		column->name = names[i];
		column->is_differenced = is_sequence(names[i]);
	}
	return 0;
}

int section_add_columns_of(struct section *s, sqlite3_stmt *rows, struct error *err)
{
	for (int i = 0; i < sqlite3_column_count(rows); i++) {
		const char *name = sqlite3_column_name(rows, i);

		if (!name)
			return error_no_memory(err);
		if (section_add_columns(s, &name, 1, err) < 0)
			return -1;
	}
	return 0;
}

static struct section_column *begin_cell(struct section *s, enum cell_type type)
{
	struct section_column *column = &s->columns.items[s->next_column];
	uint8_t byte = (uint8_t)type;

	if (++s->next_column == s->columns.count)
		s->next_column = 0;
	buffer_append(&column->types, &byte, 1);
	return column;
}

void section_put_text(struct section *s, struct bytes text)
{
	struct text_list *list = s->texts;
	struct section_column *column = begin_cell(s, CELL_TEXT);

	list->scratch.size = 0;
	text_append_utf8(&list->scratch, text);

	const char *valid = buffer_string(&list->scratch);
	json_t *index = json_object_get(list->indexes, valid);

	if (!index) {
		index = json_integer((json_int_t)json_array_size(list->texts));
		if (json_object_set_new(list->indexes, valid, index) < 0 ||
		    json_array_append_new(list->texts, json_string(valid)) < 0) {
			s->failed = true;
			return;
		}
	}
	s->failed |= list->scratch.failed;
	buffer_append_varint(&column->values, (uint64_t)json_integer_value(index));
}

static void put_known_integer(struct section *s, int64_t value)
{
	if (value <= -SECTION_MAX_INTEGER || value >= SECTION_MAX_INTEGER) {
		char digits[24];

		snprintf(digits, sizeof(digits), "%lld", (long long)value);
		section_put_text(s, bytes_of(digits));
		return;
	}

	struct section_column *column = begin_cell(s, CELL_INTEGER);
	int64_t change = value - column->previous;

	if (column->is_differenced)
		column->previous = value;
	buffer_append_varint(&column->values,
			     (uint64_t)(change < 0 ? -2 * change - 1 : 2 * change));
}

void section_put_integer(struct section *s, int64_t value)
{
	if (value == UNKNOWN)
		begin_cell(s, CELL_NULL);
	else
		put_known_integer(s, value);
}

static void put_real(struct section *s, double value)
{
	struct section_column *column = begin_cell(s, CELL_REAL);
	uint64_t bits;
	uint8_t bytes[sizeof(bits)];

	memcpy(&bits, &value, sizeof(bits));
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (uint8_t)(bits >> 8 * i);
	buffer_append(&column->values, bytes, sizeof(bytes));
}

void section_put_row(struct section *s, sqlite3_stmt *row)
{
	for (int i = 0; i < sqlite3_column_count(row); i++) {
		int type = sqlite3_column_type(row, i);

		if (type == SQLITE_INTEGER)
			put_known_integer(s, sqlite3_column_int64(row, i));
		else if (type == SQLITE_TEXT || type == SQLITE_BLOB)
			section_put_text(s, sql_bytes(row, i));
		else if (type == SQLITE_FLOAT && __builtin_isfinite(sqlite3_column_double(row, i)))
			put_real(s, sqlite3_column_double(row, i));
		else
			begin_cell(s, CELL_NULL);
	}
}

static void write_base64(FILE *out, const uint8_t *data, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < size; at += 3) {
		size_t count = MIN(size - at, (size_t)3);
		uint32_t bits = 0;

		for (size_t i = 0; i < count; i++)
			bits |= (uint32_t)data[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			putc_unlocked(i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=', out);
	}
}

int section_write(struct section *s, FILE *out, const char *id, int64_t total, int64_t stride,
		  struct error *err)
{
	AUTO_BUFFER struct buffer plain = { 0 };

	html_begin_data(out, id);
	fprintf(out, "{\"total\":%lld,\"stride\":%lld,\"count\":%zu,\"columns\":[",
		(long long)total, (long long)stride, s->columns.items[0].types.size);
	for (size_t i = 0; i < s->columns.count; i++) {
		struct section_column *column = &s->columns.items[i];

		fprintf(out, "%s[\"%s\",%d]", i ? "," : "", column->name, column->is_differenced);
		s->failed |= column->types.failed || column->values.failed;
		buffer_append(&plain, column->types.data, column->types.size);
		buffer_append(&plain, column->values.data, column->values.size);
	}

	uLongf size = compressBound(plain.size);
	AUTO_FREE uint8_t *packed = malloc(size);

	if (s->failed || plain.failed || !packed ||
	    compress2(packed, &size, (const Bytef *)plain.data, plain.size, DEFLATE_LEVEL) != Z_OK)
		return error_no_memory(err);
	fputs("],\"packed\":\"", out);
	write_base64(out, packed, size);
	fputs("\"}", out);
	html_end_data(out);
	return 0;
}
