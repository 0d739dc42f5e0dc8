/* SQL results as a table, CSV or JSON. A blob is shown in hexadecimal. */
#include "analyze/print/result.h"

#include "analyze/print/csv.h"
#include "analyze/print/grid.h"
#include "format/base/text.h"

int result_parse_format(const char *name, enum result_format *ret, struct error *err)
{
	static const char *const names[] = {
		[RESULT_TABLE] = "table", [RESULT_CSV] = "csv", [RESULT_JSON] = "json"
	};

	for (*ret = 0; *ret < ARRAY_SIZE(names); ++*ret)
		if (strcmp(name, names[*ret]) == 0)
			return 0;
	return error_set(err, "there is no format '%s'; choose table, csv or json", name);
}

static struct value valid_text(struct bytes text, struct buffer *storage)
{
	storage->size = 0;
	text_append_utf8(storage, text);
	return value_text(buffer_string(storage));
}

/* Text in the result is kept in @storage. */
static struct value column_value(sqlite3_stmt *statement, int column, struct buffer *storage)
{
	struct bytes blob;

	switch (sqlite3_column_type(statement, column)) {
	case SQLITE_INTEGER:
		return value_integer(sqlite3_column_int64(statement, column));
	case SQLITE_FLOAT:
		return value_real(sqlite3_column_double(statement, column));
	case SQLITE_TEXT:
		return valid_text(sql_bytes(statement, column), storage);
	case SQLITE_BLOB:
		blob = sql_bytes(statement, column);
		storage->size = 0;
		for (size_t i = 0; i < blob.size; i++)
			buffer_printf(storage, "%02x", (uint8_t)blob.data[i]);
		return value_text(buffer_string(storage));
	default:
		return VALUE_NONE;
	}
}

static struct value column_name(sqlite3_stmt *statement, int column, struct buffer *storage)
{
	return valid_text(bytes_of(sqlite3_column_name(statement, column)), storage);
}

static json_t *value_json(struct value value)
{
	if (value.kind == VALUE_TEXT)
		return json_string(value.text);
	if (value.kind == VALUE_REAL)
		return json_real(value.real);
	return value.kind == VALUE_NULL ? json_null() : json_integer(value.integer);
}

json_t *result_row_json(sqlite3_stmt *statement, struct error *err)
{
	AUTO_BUFFER struct buffer name = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };
	json_auto_t *row = json_object();

	for (int i = 0; i < sqlite3_column_count(statement); i++) {
		column_name(statement, i, &name);
		if (json_object_get(row, buffer_string(&name)))
			buffer_printf(&name, ":%d",
				      i + 1); /* two columns of one name must both survive */
		if (json_object_set_new(row, buffer_string(&name),
					value_json(column_value(statement, i, &text))) < 0 ||
		    name.failed || text.failed) {
			error_no_memory(err);
			return NULL;
		}
	}
	return take_pointer(&row);
}

json_t *result_json(sqlite3_stmt *statement, struct error *err)
{
	json_auto_t *rows = json_array();
	int status;

	while ((status = sql_step(statement, err)) > 0) {
		if (json_array_append_new(rows, result_row_json(statement, err)) < 0) {
			error_no_memory(err);
			return NULL;
		}
	}
	return status < 0 ? NULL : take_pointer(&rows);
}

static int print_json(sqlite3_stmt *statement, FILE *out, struct error *err)
{
	bool first = true;
	int status;

	while ((status = sql_step(statement, err)) > 0 && !ferror(out)) {
		json_auto_t *row = result_row_json(statement, err);

		if (!row)
			return -1;
		fputs(first ? "[\n" : ",\n", out);
		json_dumpf(row, out, JSON_STYLE);
		first = false;
	}
	if (status < 0)
		return -1;
	fputs(first ? "[]\n" : "\n]\n", out);
	return !first;
}

static int print_csv(sqlite3_stmt *statement, FILE *out, struct error *err)
{
	AUTO_BUFFER struct buffer line = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_BUFFER struct buffer printable = { 0 };
	bool terminal = isatty(fileno(out));
	bool any = false;
	int status = 1;

	for (bool header = true; status > 0 && !ferror(out); header = false) {
		line.size = printable.size = 0;
		for (int i = 0; i < sqlite3_column_count(statement); i++) {
			buffer_append(&line, ",", i > 0);
			csv_append_cell(&line,
					(header ? column_name : column_value)(statement, i, &text));
		}
		if (terminal)
			text_append_printable(&printable, buffer_bytes(&line));
		if (line.failed || text.failed || printable.failed)
			return error_no_memory(err);
		fprintf(out, "%s" CSV_LINE_END, buffer_string(terminal ? &printable : &line));
		status = sql_step(statement, err);
		any |= status > 0;
	}
	return status < 0 ? -1 : any;
}

static int print_table(sqlite3_stmt *statement, FILE *out, struct error *err)
{
	AUTO_GRID struct grid grid = { .columns = (size_t)sqlite3_column_count(statement) };
	AUTO_BUFFER struct buffer text = { 0 };
	bool any = false;
	int status = 1;

	for (bool header = true; status > 0; header = false) {
		for (int i = 0; i < (int)grid.columns; i++) {
			struct value value =
				(header ? column_name : column_value)(statement, i, &text);
			bool number = value.kind == VALUE_INTEGER || value.kind == VALUE_REAL;

			if (value.kind != VALUE_TEXT) {
				text.size = 0;
				csv_append_cell(&text, value);
			}
			if (buffer_check(&text, err) < 0 ||
			    grid_add(&grid, buffer_bytes(&text), number, err) < 0)
				return -1;
		}
		status = sql_step(statement, err);
		any |= status > 0;
	}
	return status < 0 || grid_print(&grid, "", out, err) < 0 ? -1 : any;
}

int result_print(sqlite3_stmt *statement, enum result_format format, FILE *out, struct error *err)
{
	if (format == RESULT_TABLE)
		return print_table(statement, out, err);
	return format == RESULT_CSV ? print_csv(statement, out, err)
				    : print_json(statement, out, err);
}
