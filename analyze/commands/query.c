/* fenceline query: read-only SQL over any inputs. Only the tables that the SQL reads are built. */
#include "analyze/commands/command.h"
#include "analyze/db/sql_functions.h"
#include "analyze/input/input.h"
#include "analyze/print/result.h"
#include "analyze/query/text.h"
#include "analyze/runs/folders.h"
#include "analyze/runs/workspace.h"
#include "format/base/text.h"

struct query {
	const char *sql;
	bool named;
	string_list parameters;
	string_list inputs;
	struct run_options analysis;
	enum result_format format;
};

/* SQLite counts ATTACH as reading, though it creates the file. */
static int authorize(void *context, int action, const char *a, const char *b, const char *c,
		     const char *d)
{
	(void)context, (void)a, (void)b, (void)c, (void)d;
	return action == SQLITE_ATTACH || action == SQLITE_DETACH ? SQLITE_DENY : SQLITE_OK;
}

static void explain_sql_error(sqlite3 *db, const char *sql, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	const char *cause = sqlite3_errmsg(db);
	struct error ignored;

	buffer_printf(&text, "@%s", sql);
	if (query_text_named(buffer_string(&text), &ignored)) {
		error_set(err, "'%s' is not SQL; for the named query, write @%s", sql, sql);
	} else if (strstr(cause, "no such table")) {
		text.size = 0;
		for (enum table_id id = 0; id < TABLE_COUNT; id++)
			buffer_printf(&text, " %s", tables[id].name);
		error_set(err, "SQL: %s; the tables are%s", cause, buffer_string(&text));
	} else if (strstr(cause, "no such column")) {
		error_set(err, "SQL: %s; 'SELECT * FROM TABLE LIMIT 1' shows a table's columns",
			  cause);
	} else {
		error_set(err, "SQL: %s; give one SELECT statement, as SQLite spells it", cause);
	}
}

static sqlite3_stmt *prepare(sqlite3 *db, const struct query *query, struct error *err)
{
	AUTO_STATEMENT sqlite3_stmt *statement = NULL;
	AUTO_STATEMENT sqlite3_stmt *second = NULL;
	const char *rest;

	if (sql_functions_add(db, err) < 0)
		return NULL;
	sqlite3_set_authorizer(db, authorize, NULL);
	int status = sqlite3_prepare_v2(db, query->sql, -1, &statement, &rest);

	if (status == SQLITE_AUTH ||
	    (statement && (!sqlite3_stmt_readonly(statement) || !sqlite3_column_count(statement))))
		error_set(err, "query only reads; use sqlite3 to change a database");
	else if (status != SQLITE_OK)
		explain_sql_error(db, query->sql, err);
	else if (!statement)
		error_set(err, "the SQL is empty; give a SELECT statement");
	else if (sqlite3_prepare_v2(db, rest, -1, &second, NULL) != SQLITE_OK || second)
		error_set(err, "the SQL holds more than one statement; give one at a time");
	else if (query_text_bind(statement, query->sql, &query->parameters, err) == 0)
		return take_pointer(&statement);
	return NULL;
}

static bool is_one_database(const string_list *inputs)
{
	return inputs->count == 1 && database_recognize(inputs->items[0]);
}

static int add_table_at(sqlite3 *db, int root_page, table_set *set, struct error *err)
{
	AUTO_STATEMENT sqlite3_stmt *owner = sql_prepare(
		db, err, "SELECT tbl_name FROM sqlite_master WHERE rootpage = %d", root_page);
	int status = owner ? sql_step(owner, err) : -1;

	for (enum table_id id = 0; status > 0 && id < TABLE_COUNT; id++)
		if (bytes_is(sql_bytes(owner, 0), tables[id].name))
			*set |= TABLE_BIT(id);
	return status;
}

/* Sees which tables @sql opens. The authorizer cannot tell: it misses one that only USING names. */
static int find_tables(sqlite3 *db, const char *sql, table_set *ret, struct error *err)
{
	enum {
		OPCODE = 1,
		ROOT_PAGE = 3
	};
	struct error ignored;
	int status;

	AUTO_STATEMENT sqlite3_stmt *program = sql_prepare(db, &ignored, "EXPLAIN %s", sql);
	if (!program) {
		*ret = tables_up_to(LEVEL_EVENTS);
		return 0;
	}
	while ((status = sql_step(program, err)) > 0)
		if ((bytes_is(sql_bytes(program, OPCODE), "OpenRead") ||
		     bytes_is(sql_bytes(program, OPCODE), "ReopenIdx")) &&
		    add_table_at(db, sqlite3_column_int(program, ROOT_PAGE), ret, err) < 0)
			return -1;
	return status;
}

/* Tries the query on empty tables first, so that a mistake shows before any long analysis. */
static sqlite3 *gather(const struct query *query, struct error *err)
{
	AUTO_DATABASE sqlite3 *empty = database_create_scratch(err);
	AUTO_STATEMENT sqlite3_stmt *statement = empty ? prepare(empty, query, err) : NULL;
	table_set read = 0;

	if (!statement || find_tables(empty, query->sql, &read, err) < 0)
		return NULL;
	return workspace_open(&query->inputs, read, &query->analysis, err);
}

static int answer(const struct query *query, struct error *err)
{
	/* A lone database may hold the user's own tables and views, which empty ones lack. */
	bool lone = is_one_database(&query->inputs);
	const char *path = query->inputs.items[0];
	AUTO_DATABASE sqlite3 *db =
		lone ? database_open_for_reading(path, err) : gather(query, err);
	AUTO_STATEMENT sqlite3_stmt *statement = db ? prepare(db, query, err) : NULL;
	table_set read = 0;

	if (!statement || (lone && (find_tables(db, query->sql, &read, err) < 0 ||
				    workspace_warn_of_unstored(db, path, read, err) < 0)))
		return -1;
	if (!query->named)
		query_text_warn_of_text(&query->parameters);

	int any = result_print(statement, query->format, stdout, err);
	struct bytes reason = query_text_when_empty(query->sql);

	if (any == 0 && reason.size)
		text_message("no rows: %.*s", BYTES_ARGS(reason));
	return any < 0 ? -1 : 0;
}

static int take_operands(struct query *query, const string_list *operands, const char *file,
			 struct buffer *storage, struct error *err)
{
	size_t skipped = file ? 0 : 1;

	if (!file && operands->count) {
		query->sql = operands->items[0];
		query->named = query->sql[0] == '@';
		if (input_is_recording(query->sql) || database_recognize(query->sql))
			return command_misuse(&query_command, err,
					      "%s is an input; the SQL comes first", query->sql);
		if (query->named && !(query->sql = query_text_named(query->sql, err)))
			return -1;
	}
	if (operands->count <= skipped) {
		command_misuse(&query_command, err, "query needs SQL and an input");
		return -1;
	}
	query->inputs = (string_list){ .items = operands->items + skipped,
				       .count = operands->count - skipped };
	if (!file)
		return 0;
	for (size_t i = 0; i < operands->count; i++)
		if (strcmp(file, "-") == 0 && strcmp(operands->items[i], "-") == 0)
			return command_misuse(&query_command, err,
					      "standard input cannot be both the SQL and an input");
	if (query_text_load(file, storage, err) < 0)
		return -1;
	query->sql = buffer_string(storage);
	return buffer_check(storage, err);
}

static int show(const char *name, struct error *err)
{
	const char *sql = query_text_named(name, err);

	if (!sql)
		return -1;
	fputs(sql, stdout);
	return 0;
}

static int run_query(int argc, char **argv, struct error *err)
{
	AUTO_LIST string_list operands = { 0 };
	AUTO_LIST string_list parameters = { 0 };
	AUTO(file_list_deinit) struct file_list files = { 0 };
	AUTO_BUFFER struct buffer storage = { 0 };
	const char *format = NULL, *file = NULL, *shown = NULL;
	struct query query = { 0 };
	bool list = false;
	const struct command_option options[] = {
		{ "format", 'f', "FORMAT", "table (the default), csv or json", .value = &format },
		{ "file", 0, "FILE", "Read the SQL from FILE; - is standard input",
		  .value = &file },
		{ "param", 'p', "NAME=VALUE", "The value of :NAME; may be repeated",
		  .values = &parameters },
		{ "list", 0, NULL, "List the named queries and their parameters", .flag = &list },
		{ "show", 0, "@NAME", "Print the SQL of a named query", .value = &shown },
		FRAME_OPTIONS(query.analysis.frames),
		{ 0 },
	};
	int status = command_parse(&query_command, options, argc, argv, &operands, err);

	if (status <= 0)
		return status;
	if (command_settle_frames(&query.analysis.frames, err) < 0)
		return -1;
	if ((list || shown) && (operands.count || file || (list && shown)))
		return command_misuse(&query_command, err, "--list and --show each stand alone");
	if (shown)
		return show(shown, err);
	if (list) {
		query_text_list();
		return 0;
	}

	query.parameters = parameters;
	if ((format && result_parse_format(format, &query.format, err) < 0) ||
	    take_operands(&query, &operands, file, &storage, err) < 0 ||
	    file_list_init(&files, &query.inputs, true, err) < 0)
		return -1;
	query.inputs = files.paths;
	return answer(&query, err);
}

const struct command query_command = {
	.name = "query",
	.operands = "SQL|@NAME|--file FILE INPUT... [OPTIONS]",
	.summary = "Run SQL over one or many runs",
	.examples =
		"  fenceline query 'SELECT process, percentile(exec_ns, 95) FROM gpu_jobs GROUP BY 1' run.fln\n"
		"  fenceline query @slowest-jobs run.fln --param limit=5\n"
		"  fenceline query @trend runs.db new.fln --param metric=gpu.exec.p95\n"
		"  fenceline query --file mine.sql runs.db --format csv\n",
	.run = run_query,
};
