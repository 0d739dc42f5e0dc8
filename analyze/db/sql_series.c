/* A virtual table, whose arguments reach it as constraints on hidden columns. */
#include "analyze/db/sql_series.h"

enum argument {
	START,
	STOP,
	STEP,
	ARGUMENTS
};

struct series_cursor {
	sqlite3_vtab_cursor base;
	int64_t arguments[ARGUMENTS];
	int64_t value;
	bool ended;
};

static int refuse(sqlite3_vtab *table, const char *problem)
{
	sqlite3_free(table->zErrMsg);
	table->zErrMsg = sqlite3_mprintf("generate_series(start, stop, step) needs %s", problem);
	return SQLITE_ERROR;
}

static int series_connect(sqlite3 *db, void *data, int argc, const char *const *argv,
			  sqlite3_vtab **ret, char **message)
{
	(void)data, (void)argc, (void)argv, (void)message;
	int status = sqlite3_declare_vtab(
		db, "CREATE TABLE x (value, start HIDDEN, stop HIDDEN, step HIDDEN)");

	if (status != SQLITE_OK)
		return status;
	sqlite3_vtab_config(db, SQLITE_VTAB_INNOCUOUS);
	*ret = calloc(1, sizeof(**ret));
	return *ret ? SQLITE_OK : SQLITE_NOMEM;
}

static int series_disconnect(sqlite3_vtab *table)
{
	free(table);
	return SQLITE_OK;
}

static int series_plan(sqlite3_vtab *table, sqlite3_index_info *plan)
{
	for (int argument = START; argument < ARGUMENTS; argument++) {
		int usable = -1;
		bool given = false;

		for (int i = 0; i < plan->nConstraint; i++) {
			if (plan->aConstraint[i].iColumn != argument + 1 ||
			    plan->aConstraint[i].op != SQLITE_INDEX_CONSTRAINT_EQ)
				continue;
			given = true;
			if (plan->aConstraint[i].usable)
				usable = i;
		}
		if (!given && argument != STEP)
			return refuse(table, "a start and a stop");
		if (!given)
			break;
		/* The argument comes from a table that this order of the join reads later. */
		if (usable < 0)
			return SQLITE_CONSTRAINT;
		plan->aConstraintUsage[usable].argvIndex = argument + 1;
		plan->aConstraintUsage[usable].omit = 1;
	}
	plan->estimatedCost = 1000;
	plan->estimatedRows = 1000;
	return SQLITE_OK;
}

static int series_open(sqlite3_vtab *table, sqlite3_vtab_cursor **ret)
{
	struct series_cursor *c = calloc(1, sizeof(*c));

	(void)table;
	*ret = (sqlite3_vtab_cursor *)c;
	return c ? SQLITE_OK : SQLITE_NOMEM;
}

static int series_close(sqlite3_vtab_cursor *cursor)
{
	free(cursor);
	return SQLITE_OK;
}

static int series_begin(sqlite3_vtab_cursor *cursor, int plan, const char *text, int argc,
			sqlite3_value **argv)
{
	struct series_cursor *c = (struct series_cursor *)cursor;

	(void)plan, (void)text;
	c->arguments[STEP] = 1;
	c->ended = false;
	for (int i = 0; i < argc; i++) {
		int type = sqlite3_value_numeric_type(argv[i]);

		c->arguments[i] = sqlite3_value_int64(argv[i]);
		if (type == SQLITE_NULL)
			c->ended = true;
		else if (type != SQLITE_INTEGER &&
			 (type != SQLITE_FLOAT ||
			  sqlite3_value_double(argv[i]) != (double)c->arguments[i]))
			return refuse(cursor->pVtab, "whole numbers");
	}
	c->value = c->arguments[START];
	return c->ended || c->arguments[STEP] ? SQLITE_OK
					      : refuse(cursor->pVtab, "a step other than 0");
}

static int series_next(sqlite3_vtab_cursor *cursor)
{
	struct series_cursor *c = (struct series_cursor *)cursor;

	c->ended = __builtin_add_overflow(c->value, c->arguments[STEP], &c->value);
	return SQLITE_OK;
}

static int series_ended(sqlite3_vtab_cursor *cursor)
{
	const struct series_cursor *c = (struct series_cursor *)cursor;

	return c->ended || (c->arguments[STEP] > 0 ? c->value > c->arguments[STOP]
						   : c->value < c->arguments[STOP]);
}

static int series_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column)
{
	const struct series_cursor *c = (struct series_cursor *)cursor;

	sqlite3_result_int64(context, column ? c->arguments[column - 1] : c->value);
	return SQLITE_OK;
}

static int series_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *ret)
{
	*ret = ((struct series_cursor *)cursor)->value;
	return SQLITE_OK;
}

int sql_series_add(sqlite3 *db, struct error *err)
{
	static const sqlite3_module module = {
		.xConnect = series_connect,
		.xDisconnect = series_disconnect,
		.xBestIndex = series_plan,
		.xOpen = series_open,
		.xClose = series_close,
		.xFilter = series_begin,
		.xNext = series_next,
		.xEof = series_ended,
		.xColumn = series_column,
		.xRowid = series_rowid,
	};

	return sqlite3_create_module(db, "generate_series", &module, NULL) == SQLITE_OK
		       ? 0
		       : sql_error(db, err);
}
