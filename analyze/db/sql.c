/* Thin wrappers around SQLite's statement calls. */
#include "analyze/db/sql.h"

#include <stdarg.h>

int sql_error(sqlite3 *db, struct error *err)
{
	error_set(err, "%s", sqlite3_errmsg(db));
	switch (sqlite3_errcode(db) & 0xff) {
	case SQLITE_FULL:
	case SQLITE_IOERR: /* a quota, or a limit on the size of files, gives this one */
		return error_remedy(err, "free some space, here and under $TMPDIR");
	case SQLITE_READONLY:
	case SQLITE_CANTOPEN:
		return error_remedy(err,
				    "let SQLite write its journal beside it, or work on a copy");
	case SQLITE_BUSY:
		return error_remedy(err,
				    "another program holds it; try again when that has finished");
	case SQLITE_CORRUPT:
		return error_remedy(err, "export the logs again, or try sqlite3's .recover");
	default:
		return -1;
	}
}

int sql_run(sqlite3 *db, struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *sql = sqlite3_vmprintf(format, args);
	va_end(args);
	if (!sql)
		return error_no_memory(err);

	int status = sqlite3_exec(db, sql, NULL, NULL, NULL);
	sqlite3_free(sql);
	return status == SQLITE_OK ? 0 : sql_error(db, err);
}

sqlite3_stmt *sql_prepare(sqlite3 *db, struct error *err, const char *format, ...)
{
	sqlite3_stmt *statement = NULL;
	va_list args;

	va_start(args, format);
	char *sql = sqlite3_vmprintf(format, args);
	va_end(args);
	if (!sql)
		error_no_memory(err);
	else if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK)
		sql_error(db, err);
	sqlite3_free(sql);
	return statement;
}

int sql_step(sqlite3_stmt *statement, struct error *err)
{
	int status = sqlite3_step(statement);

	if (status == SQLITE_ROW || status == SQLITE_DONE)
		return status == SQLITE_ROW;
	return sql_error(sqlite3_db_handle(statement), err);
}

int sql_integer(sqlite3_stmt *statement, int64_t *ret, struct error *err)
{
	int status = statement ? sql_step(statement, err) : -1;

	*ret = status > 0 && !sql_is_null(statement, 0) ? sqlite3_column_int64(statement, 0)
							: UNKNOWN;
	sqlite3_finalize(statement);
	return status < 0 ? -1 : 0;
}

struct bytes sql_bytes(sqlite3_stmt *statement, int column)
{
	const char *text = sql_text(statement, column);

	return (struct bytes){ text, (size_t)sqlite3_column_bytes(statement, column) };
}
