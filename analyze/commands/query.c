/* fenceline query: read-only SQL over any inputs. Only the tables that the SQL reads are built. */
#include "analyze/commands/command.h"
#include "analyze/commands/workspace.h"
#include "analyze/output/result.h"

/* SQLite counts ATTACH as reading, though it creates the file. */
static int authorize(void *context, int action, const char *a, const char *b, const char *c,
		     const char *d)
{
	(void)context, (void)a, (void)b, (void)c, (void)d;
	return action == SQLITE_ATTACH || action == SQLITE_DETACH ? SQLITE_DENY : SQLITE_OK;
}

static sqlite3_stmt *prepare(sqlite3 *db, const char *sql, struct error *err)
{
	AUTO_STATEMENT sqlite3_stmt *statement = NULL;
	AUTO_STATEMENT sqlite3_stmt *second = NULL;
	const char *rest;

	sqlite3_set_authorizer(db, authorize, NULL);
	int status = sqlite3_prepare_v2(db, sql, -1, &statement, &rest);

	if (status == SQLITE_AUTH ||
	    (statement && (!sqlite3_stmt_readonly(statement) || !sqlite3_column_count(statement))))
		error_set(err, "query only reads; use sqlite3 to change a database");
	else if (status != SQLITE_OK)
		error_set(err, "SQL: %s; docs/tables.md lists the tables and columns",
			  sqlite3_errmsg(db));
	else if (!statement)
		error_set(err, "the SQL is empty; give a SELECT statement");
	else if (sqlite3_prepare_v2(db, rest, -1, &second, NULL) != SQLITE_OK || second)
		error_set(err, "the SQL holds more than one statement; give one at a time");
	else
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

/*
 * Compiles the SQL against empty tables, so that a mistake shows before any long analysis, and sees
 * which it opens. The authorizer cannot tell: it misses a table that only USING mentions.
 */
static int find_tables(const char *sql, table_set *ret, struct error *err)
{
	enum {
		OPCODE = 1,
		ROOT_PAGE = 3
	};
	AUTO_DATABASE sqlite3 *db = database_create_scratch(err);
	AUTO_STATEMENT sqlite3_stmt *statement = db ? prepare(db, sql, err) : NULL;
	struct error ignored;
	int status;

	if (!statement)
		return -1;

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

static int run_query(int argc, char **argv, struct error *err)
{
	AUTO_LIST string_list operands = { 0 };
	struct run_options analysis = { 0 };
	const char *format_name = NULL;
	enum result_format format = RESULT_TABLE;
	const struct command_option options[] = {
		{ "format", 'f', "FORMAT", "table (the default), csv or json",
		  .value = &format_name },
		{ 0 },
	};
	int status = command_parse(&query_command, options, argc, argv, &operands, err);

	if (status <= 0)
		return status;
	if (operands.count < 2)
		return command_misuse(&query_command, err, "query needs SQL and an input");
	if (format_name && result_parse_format(format_name, &format, err) < 0)
		return -1;

	const char *sql = operands.items[0];
	string_list inputs = { .items = operands.items + 1, .count = operands.count - 1 };
	table_set read = 0;
	if (!is_one_database(&inputs) && find_tables(sql, &read, err) < 0)
		return -1;

	AUTO_DATABASE sqlite3 *db = workspace_open(&inputs, read, &analysis, err);
	AUTO_STATEMENT sqlite3_stmt *statement = db ? prepare(db, sql, err) : NULL;
	return statement ? result_print(statement, format, stdout, err) : -1;
}

const struct command query_command = {
	.name = "query",
	.operands = "SQL INPUT... [OPTIONS]",
	.summary = "Run SQL over one or many runs",
	.examples =
		"  fenceline query 'SELECT process, sum(exec_ns) FROM gpu_jobs GROUP BY 1' run.fln\n"
		"  fenceline query 'SELECT * FROM metrics' runs.db --format csv\n",
	.run = run_query,
};
