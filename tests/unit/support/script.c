/* Made-up runs for the trackers' tests. */
#include "tests/unit/support/script.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "analyze/db/database.h"
#include "analyze/db/sqlite_sink.h"
#include "analyze/engine/analysis.h"

#define TEXT_SIZE 24

void script_init(struct script *s, int64_t start_ns)
{
	*s = (struct script){ 0 };
	script_put(s, (struct record){ RECORD_LAYOUT, .layout = { false, 8, 16 } });
	for (uint32_t cpu = 0; cpu < 4; cpu++)
		script_put(s, (struct record){ RECORD_STREAM, .stream = { cpu, cpu } });
	script_put(s, (struct record){ RECORD_START, start_ns });
}

void script_deinit(struct script *s)
{
	buffer_deinit(&s->records);
	sqlite3_close(s->db);
}

void script_put(struct script *s, struct record record)
{
	record_encode(&record, &s->records);
}

/* Removes the first of @fields, and returns its size. */
static size_t next_field(struct bytes *fields, struct bytes *ret_name)
{
	struct bytes type = bytes_split(fields, ' ');

	*ret_name = bytes_split(&type, ':');
	return type.data[0] == 's' ? TEXT_SIZE : (size_t)(type.data[0] - '0');
}

static size_t define(struct script *s, const char *name, const char *fields)
{
	for (size_t id = 0; id < s->format_count; id++)
		if (strcmp(s->names[id], name) == 0 && strcmp(s->formats[id], fields) == 0)
			return id;

	AUTO_BUFFER struct buffer text = { 0 };
	size_t offset = 8;

	buffer_printf(&text,
		      "name: %s\nID: %zu\nformat:\n"
		      "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		      "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n",
		      name, s->format_count);
	for (struct bytes rest = bytes_of(fields), field; rest.size;) {
		size_t size = next_field(&rest, &field);

		buffer_printf(&text, "\tfield:%s %.*s%s;\toffset:%zu;\tsize:%zu;\tsigned:0;\n",
			      size == TEXT_SIZE ? "char" : "unsigned long", BYTES_ARGS(field),
			      size == TEXT_SIZE ? "[24]" : "", offset, size);
		offset += size;
	}
	script_put(s, (struct record){ RECORD_FORMAT,
				       .format = { bytes_of("test"), buffer_bytes(&text) } });
	assert_true(s->format_count < ARRAY_SIZE(s->names));
	s->names[s->format_count] = name;
	s->formats[s->format_count] = fields;
	return s->format_count++;
}

void script_event(struct script *s, int64_t ts_ns, unsigned cpu, unsigned tid, const char *name,
		  const char *fields, ...)
{
	char payload[256] = { 0 };
	size_t offset = 8;
	va_list args;

	store_uint(payload, 2, false, define(s, name, fields));
	store_uint(payload + 4, 4, false, tid);
	va_start(args, fields);
	for (struct bytes rest = bytes_of(fields), field; rest.size;) {
		size_t size = next_field(&rest, &field);

		if (size == TEXT_SIZE)
			strncpy(payload + offset, va_arg(args, const char *), TEXT_SIZE - 1);
		else
			store_uint(payload + offset, size, false, va_arg(args, uint64_t));
		offset += size;
	}
	va_end(args);
	script_put(s,
		   (struct record){ RECORD_EVENT, ts_ns, .trace = { cpu, { payload, offset } } });
}

static int next_record(void *cursor, struct record *ret, struct error *err)
{
	if (!cursor_left(cursor))
		return 0;
	assert_int_equal(record_decode(cursor, ret), RECORD_DECODED);
	return 1;
}

void script_analyze(struct script *s)
{
	struct error err = { 0 };
	struct run_outcome outcome;

	script_put(s, (struct record){ RECORD_END, .end = { UNKNOWN } });
	s->db = database_create_scratch(&err);
	assert_non_null(s->db);

	struct cursor cursor = cursor_of(buffer_bytes(&s->records), false);
	AUTO(sqlite_sink_guard)
	struct row_sink *sink = sqlite_sink_create(s->db, 1, tables_up_to(LEVEL_EVENTS), &err);
	if (analysis_run((struct record_source){ next_record, &cursor, .name = "script" },
			 &(struct run_options){ 0 }, sink, &outcome, &err) < 0)
		fail_msg("%s", err.text);
}

void script_expect(const struct script *s, const char *sql, const char *expected)
{
	struct error err;
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_STATEMENT sqlite3_stmt *statement = sql_prepare(s->db, &err, "%s", sql);

	if (!statement)
		fail_msg("%s", err.text);
	while (sql_step(statement, &err) > 0)
		for (int i = 0; i < sqlite3_column_count(statement); i++)
			buffer_printf(&text, "%s%s",
				      i		  ? "|"
				      : text.size ? ";"
						  : "",
				      sql_is_null(statement, i) ? "-" : sql_text(statement, i));
	assert_string_equal(buffer_string(&text), expected);
}
