/* Only the tables that the SQL reads are built. A lone database is read where it lies. */
#include "analyze/query/query.h"

#include "analyze/db/sql_functions.h"
#include "analyze/db/sql_scalars.h"
#include "analyze/db/sql_series.h"
#include "analyze/query/indexes.h"
#include "analyze/query/text.h"
#include "analyze/runs/workspace.h"
#include "format/base/text.h"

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
		error_set(err, "SQL: %s; the tables are%s; 'query --tables' also lists the views",
			  cause, buffer_string(&text));
	} else if (strstr(cause, "no such column")) {
		error_set(err, "SQL: %s; 'query --tables TABLE' shows a table's columns", cause);
	} else {
		error_set(err, "SQL: %s; give one SELECT statement, as SQLite spells it", cause);
	}
}

static sqlite3_stmt *prepare(sqlite3 *db, const struct query *query, struct error *err)
{
	AUTO_STATEMENT sqlite3_stmt *statement = NULL;
	AUTO_STATEMENT sqlite3_stmt *second = NULL;
	const char *rest;

	if (sql_functions_add(db, err) < 0 || sql_scalars_add(db, err) < 0 ||
	    sql_series_add(db, err) < 0)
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
static sqlite3 *gather(const struct query *query, const struct file_list *files, struct error *err)
{
	AUTO_DATABASE sqlite3 *empty = database_create_scratch(err);
	AUTO_STATEMENT sqlite3_stmt *statement = empty ? prepare(empty, query, err) : NULL;
	AUTO_BUFFER struct buffer indexes = { 0 };
	table_set read = 0;

	if (!statement || find_tables(empty, query->sql, &read, err) < 0 ||
	    query_indexes_choose(empty, query->sql, &indexes, err) < 0)
		return NULL;

	AUTO_DATABASE sqlite3 *db = workspace_open(files, read, &query->analysis, err);
	return !db || query_indexes_build(db, &indexes, err) < 0 ? NULL : take_pointer(&db);
}

int query_execute(const struct query *query, struct error *err)
{
	AUTO_FILE_LIST struct file_list files = { 0 };

	if (file_list_init(&files, &query->inputs, true, err) < 0)
		return -1;

	/* A lone database may hold the user's own tables and views, which empty ones lack. */
	const char *path = files.paths.items[0];
	bool lone = files.paths.count == 1 && recognize_is_database(path);
	AUTO_DATABASE sqlite3 *db =
		lone ? database_open_for_reading(path, err) : gather(query, &files, err);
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
