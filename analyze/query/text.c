/* Named queries, SQL files and parameters. */
#include "analyze/query/text.h"

#include <math.h>
#include <stdio.h>

#include "analyze/base/embedded.h"
#include "analyze/input/user_text.h"
#include "format/base/text.h"

struct parameter {
	struct bytes name;
	struct bytes choices; /* the default first */
	struct bytes meaning;
	bool optional;
};

/* Takes the next of the comment lines that open @sql. */
static bool next_comment(struct bytes *sql, struct bytes *ret)
{
	*sql = bytes_trim(*sql);
	if (!bytes_consume(sql, "--"))
		return false;
	*ret = bytes_trim(bytes_split(sql, '\n'));
	return true;
}

static bool next_parameter(struct bytes *sql, struct parameter *ret)
{
	for (struct bytes line; next_comment(sql, &line);) {
		if (!bytes_consume(&line, "param "))
			continue;

		/* A default may hold colons, as a PCI address does. */
		const char *end = memmem(line.data, line.size, ": ", 2);
		struct bytes head = { line.data, end ? (size_t)(end - line.data) : line.size };
		struct bytes rest = { head.data + head.size, line.size - head.size };

		bytes_consume(&rest, ": ");
		ret->meaning = rest;
		ret->optional = memchr(head.data, '=', head.size);
		ret->name = bytes_trim(bytes_split(&head, '='));
		ret->choices = bytes_trim(head);
		return true;
	}
	return false;
}

struct bytes query_text_when_empty(const char *sql)
{
	for (struct bytes rest = bytes_of(sql), line; next_comment(&rest, &line);)
		if (bytes_consume(&line, "empty: "))
			return line;
	return bytes_of("");
}

/* Empty unless @file is a named query. */
static struct bytes name_of(const struct embedded_file *file)
{
	struct bytes path = bytes_of(file->path);

	return bytes_consume(&path, "schemas/queries/") ? bytes_split(&path, '.') : bytes_of("");
}

const char *query_text_named(const char *name, struct error *err)
{
	AUTO_BUFFER struct buffer names = { 0 };

	name += *name == '@';
	for (const struct embedded_file *file = embedded_files; file->path; file++) {
		if (!name_of(file).size)
			continue;
		if (bytes_is(name_of(file), name))
			return file->text;
		buffer_printf(&names, "%s@%.*s", names.size ? ", " : "", BYTES_ARGS(name_of(file)));
	}
	error_set(err, "there is no query @%s; choose from %s, or give your own with --file", name,
		  buffer_string(&names));
	return NULL;
}

static void print_parameter(struct parameter p)
{
	struct bytes others = p.choices, first = bytes_split(&others, '|');

	printf("    %-8.*s %.*s", BYTES_ARGS(p.name), BYTES_ARGS(p.meaning));
	if (!p.optional)
		printf(" (required)");
	else if (others.size)
		printf(" (default %.*s; or %.*s)", BYTES_ARGS(first), BYTES_ARGS(others));
	else if (first.size)
		printf(" (default %.*s)", BYTES_ARGS(first));
	putchar('\n');
}

void query_text_list(void)
{
	for (const struct embedded_file *file = embedded_files; file->path; file++) {
		struct bytes sql = bytes_of(file->text), summary;

		if (!name_of(file).size || !next_comment(&sql, &summary))
			continue;
		printf("@%.*s\n  %.*s\n", BYTES_ARGS(name_of(file)), BYTES_ARGS(summary));
		for (struct parameter p; next_parameter(&sql, &p);)
			print_parameter(p);
	}
}

/*
 * If @piece, the start of @text, opens a literal or comment: widens it, and gives what ends that.
 */
static const char *closer_of(struct bytes text, struct bytes *piece)
{
	static const char *const pairs[][2] = {
		{ "'", "'" }, { "\"", "\"" }, { "`", "`" },
		{ "[", "]" }, { "--", "\n" }, { "/*", "*/" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		if (bytes_consume(&text, pairs[i][0])) {
			*piece = bytes_of(pairs[i][0]);
			return pairs[i][1];
		}
	return NULL;
}

/*
 * To SQLite a lone CR does not end a comment, and a no-break space is a letter. Bytes that are not
 * UTF-8 are harmless only in a comment: in a literal they would silently match nothing.
 */
static int normalize(struct bytes text, struct buffer *out, struct error *err)
{
	const char *closer = NULL;

	for (size_t line = 1; text.size;) {
		bool comment = closer && strchr("\n*", *closer);
		size_t length = text_utf8_length(text);
		struct bytes piece = { text.data, MAX(length, 1) };

		if (!length && !comment)
			return error_set(err, "line %zu is not UTF-8; save the file as UTF-8",
					 line);
		if (bytes_consume(&text, "\r\n") || bytes_consume(&text, "\r") ||
		    bytes_consume(&text, "\n")) {
			piece = bytes_of("\n");
			closer = closer && *closer == '\n' ? NULL : closer;
			line++;
		} else if (!closer &&
			   (bytes_consume(&text, "\xc2\xa0") || bytes_consume(&text, "\x1a"))) {
			piece = bytes_of(" ");
		} else if (closer && bytes_consume(&text, closer)) {
			piece = bytes_of(closer);
			closer = NULL;
		} else {
			closer = closer ? closer : closer_of(text, &piece);
			text = (struct bytes){ text.data + piece.size, text.size - piece.size };
		}
		buffer_append(out, piece.data, piece.size);
	}
	return buffer_check(out, err);
}

int query_text_load(const char *path, struct buffer *ret, struct error *err)
{
	AUTO_BUFFER struct buffer saved = { 0 };

	if (user_text_load(path, &saved, err) < 0)
		return error_remedy(err, "--file takes SQL, and inputs go without it");
	if (normalize(buffer_bytes(&saved), ret, err) < 0)
		return error_context(err, "%s", strcmp(path, "-") == 0 ? "standard input" : path);
	return 0;
}

/* A number only if SQLite would print it back as typed, so that 007 or 1.10 still match a label. */
static struct value value_of(const char *text)
{
	char printed[32];
	int64_t integer = strtoll(text, NULL, 10);
	double real = strtod(text, NULL);

	if (strcmp(text, sqlite3_snprintf(sizeof(printed), printed, "%lld", integer)) == 0)
		return value_integer(integer);
	if (isfinite(real) &&
	    strcmp(text, sqlite3_snprintf(sizeof(printed), printed, "%!.15g", real)) == 0)
		return value_real(real);
	return value_text(text);
}

void query_text_warn_of_text(const string_list *given)
{
	for (size_t i = 0; i < given->count; i++) {
		const char *text = strchr(given->items[i], '=') + 1;
		char *end;

		if (isfinite(strtod(text, &end)) && *text && !*end &&
		    value_of(text).kind == VALUE_TEXT)
			text_message(
				"--param %s is text; for a number, write it plainly, as 1000000 or 0.5",
				given->items[i]);
	}
}

static bool is_count(struct bytes text)
{
	for (size_t i = 0; i < text.size; i++)
		if (text.data[i] < '0' || text.data[i] > '9')
			return false;
	return text.size && text.size < 19 && (text.data[0] != '0' || text.size == 1);
}

static int check_value(const struct parameter *p, const char *text, struct error *err)
{
	struct bytes rest = p->choices, choice = bytes_split(&rest, '|');
	struct bytes typed = { text, strlen(text) };

	if (!rest.size && is_count(choice) && !is_count(typed))
		return error_set(err, "%.*s is '%s'; give a whole number, such as %.*s",
				 BYTES_ARGS(p->name), text, BYTES_ARGS(choice));
	if (!rest.size)
		return 0;
	for (rest = p->choices; rest.size;)
		if (bytes_equal(bytes_split(&rest, '|'), typed))
			return 0;
	return error_set(err, "%.*s is '%s'; choose from %.*s", BYTES_ARGS(p->name), text,
			 BYTES_ARGS(p->choices));
}

static struct bytes name_in(const char *assignment)
{
	return (struct bytes){ assignment, strcspn(assignment, "=") };
}

static int bind_one(sqlite3_stmt *statement, int index, const char *sql, const string_list *given,
		    struct error *err)
{
	const char *name = sqlite3_bind_parameter_name(statement, index) + 1, *text = NULL;
	struct parameter p = { 0 }, each;

	for (struct bytes rest = bytes_of(sql); next_parameter(&rest, &each);)
		if (bytes_is(each.name, name))
			p = each;
	for (size_t i = 0; i < given->count; i++)
		if (bytes_is(name_in(given->items[i]), name))
			text = given->items[i] + strlen(name) + 1;
	if (text && check_value(&p, text, err) < 0)
		return -1;
	if (!text && !p.optional)
		return error_set(err, "the query needs --param %s=VALUE%s%.*s", name,
				 p.meaning.size ? ": " : "", BYTES_ARGS(p.meaning));

	AUTO_FREE char *fallback = bytes_copy(bytes_split(&p.choices, '|'));
	if (!fallback)
		return error_no_memory(err);
	text = text ? text : fallback;

	struct value value = value_of(text);
	int status = value.kind == VALUE_INTEGER
			     ? sqlite3_bind_int64(statement, index, value.integer)
		     : value.kind == VALUE_REAL
			     ? sqlite3_bind_double(statement, index, value.real)
			     : sqlite3_bind_text(statement, index, text, -1, SQLITE_TRANSIENT);
	return status == SQLITE_OK ? 0 : sql_error(sqlite3_db_handle(statement), err);
}

static int check_given(sqlite3_stmt *statement, const string_list *given, size_t at,
		       struct error *err)
{
	AUTO_BUFFER struct buffer names = { 0 };
	struct bytes name = name_in(given->items[at]);

	if (!name.size || !name.data[name.size])
		return error_set(err, "--param %s is not NAME=VALUE, as in limit=5",
				 given->items[at]);
	for (size_t i = 0; i < at; i++)
		if (bytes_equal(name, name_in(given->items[i])))
			return error_set(err, "--param %.*s is given twice; keep one",
					 BYTES_ARGS(name));
	for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++) {
		const char *known = sqlite3_bind_parameter_name(statement, i) + 1;

		if (bytes_is(name, known))
			return 0;
		buffer_printf(&names, "%s%s", names.size ? ", " : "", known);
	}
	return error_set(err, "the query has no parameter '%.*s'; it takes %s", BYTES_ARGS(name),
			 names.size ? buffer_string(&names) : "none");
}

int query_text_bind(sqlite3_stmt *statement, const char *sql, const string_list *given,
		    struct error *err)
{
	int count = sqlite3_bind_parameter_count(statement);

	for (int i = 1; i <= count; i++) {
		const char *name = sqlite3_bind_parameter_name(statement, i);

		if (!name || *name == '?')
			return error_set(err,
					 "the SQL has a ?; write :NAME, for --param NAME=VALUE");
	}
	for (size_t i = 0; i < given->count; i++)
		if (check_given(statement, given, i, err) < 0)
			return -1;
	for (int i = 1; i <= count; i++)
		if (bind_one(statement, i, sql, given, err) < 0)
			return -1;
	return 0;
}
