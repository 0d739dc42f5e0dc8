/*
 * Inserts rows many to a statement, which about halves their cost. The run's own row flushes all.
 */
#include "analyze/db/sqlite_sink.h"

#include "format/base/buffer.h"

#define BATCH_ROWS 32

struct batch {
	sqlite3_stmt *full;  /* for BATCH_ROWS rows */
	struct value *cells; /* a text cell holds its offset in `text` */
	struct value *bound; /* what `full` was last given; its parameters keep their values */
	size_t rows;
	struct buffer text;
};

struct sqlite_sink {
	struct row_sink sink;
	sqlite3 *db;
	int64_t run_id;
	struct batch batches[TABLE_COUNT];
};

void sqlite_sink_destroy(struct row_sink *sink)
{
	struct sqlite_sink *s = (struct sqlite_sink *)sink;

	for (size_t i = 0; s && i < TABLE_COUNT; i++) {
		sqlite3_finalize(s->batches[i].full);
		free(s->batches[i].cells);
		free(s->batches[i].bound);
		buffer_deinit(&s->batches[i].text);
	}
	free(s);
}

static sqlite3_stmt *prepare_insert(const struct sqlite_sink *s, const struct table *table,
				    size_t rows, struct error *err)
{
	AUTO_BUFFER struct buffer sql = { 0 };

	/* OR FAIL spares SQLite a journal for each statement; the transaction undoes a failure. */
	buffer_printf(&sql, "INSERT OR FAIL INTO %s (run_id", table->name);
	for (size_t i = 0; i < table->column_count; i++)
		buffer_printf(&sql, ",%s", table->columns[i].name);
	buffer_printf(&sql, ") VALUES ");
	for (size_t row = 0; row < rows; row++) {
		buffer_printf(&sql, "%s(%lld", row ? "," : "", (long long)s->run_id);
		for (size_t i = 0; i < table->column_count; i++)
			buffer_append(&sql, ",?", 2);
		buffer_append(&sql, ")", 1);
	}
	return buffer_check(&sql, err) < 0 ? NULL
					   : sql_prepare(s->db, err, "%s", buffer_string(&sql));
}

static bool is_bound(const struct value *cell, const struct value *bound)
{
	return cell->kind == bound->kind &&
	       (cell->kind == VALUE_NULL ||
		(cell->kind != VALUE_TEXT && cell->integer == bound->integer));
}

static int execute(sqlite3_stmt *insert, const struct batch *batch, size_t cell_count,
		   struct error *err)
{
	int failed = 0;

	for (size_t i = 0; i < cell_count; i++) {
		const struct value *cell = &batch->cells[i];
		int parameter = (int)i + 1;

		if (insert == batch->full) {
			if (is_bound(cell, &batch->bound[i]))
				continue;
			batch->bound[i] = *cell;
		}
		if (cell->kind == VALUE_INTEGER || cell->kind == VALUE_BITS)
			failed |= sqlite3_bind_int64(insert, parameter, cell->integer);
		else if (cell->kind == VALUE_TEXT)
			failed |= sqlite3_bind_text(insert, parameter,
						    batch->text.data + cell->integer, -1,
						    SQLITE_STATIC);
		else if (cell->kind == VALUE_REAL)
			failed |= sqlite3_bind_double(insert, parameter, cell->real);
		else
			failed |= sqlite3_bind_null(insert, parameter);
	}

	int status = failed ? sql_error(sqlite3_db_handle(insert), err) : sql_step(insert, err);
	sqlite3_reset(insert);
	return status;
}

static int flush(struct sqlite_sink *s, enum table_id id, struct error *err)
{
	struct batch *batch = &s->batches[id];
	AUTO_STATEMENT sqlite3_stmt *partial = NULL;
	sqlite3_stmt **insert = batch->rows == BATCH_ROWS ? &batch->full : &partial;

	if (!batch->rows)
		return 0;
	if (buffer_check(&batch->text, err) < 0 ||
	    (!*insert && !(*insert = prepare_insert(s, &tables[id], batch->rows, err))) ||
	    execute(*insert, batch, batch->rows * tables[id].column_count, err) < 0)
		return error_context(err, "cannot store %s in the database", tables[id].name);
	batch->rows = batch->text.size = 0;
	return 0;
}

static int sqlite_put(struct row_sink *sink, enum table_id id, const struct value *cells,
		      struct error *err)
{
	struct sqlite_sink *s = (struct sqlite_sink *)sink;
	struct batch *batch = &s->batches[id];
	size_t count = tables[id].column_count;

	if (!batch->bound && (!(batch->cells = allocate(BATCH_ROWS * count, sizeof(*cells), err)) ||
			      !(batch->bound = allocate(BATCH_ROWS * count, sizeof(*cells), err))))
		return -1;

	struct value *row =
		memcpy(batch->cells + batch->rows++ * count, cells, count * sizeof(*cells));
	for (size_t i = 0; i < count; i++) {
		if (cells[i].kind == VALUE_TEXT) {
			row[i].integer = (int64_t)batch->text.size;
			buffer_append(&batch->text, cells[i].text, strlen(cells[i].text) + 1);
		}
	}
	if (id != TABLE_RUNS)
		return batch->rows == BATCH_ROWS ? flush(s, id, err) : 0;
	for (enum table_id each = 0; each < TABLE_COUNT; each++)
		if (flush(s, each, err) < 0)
			return -1;
	return 0;
}

struct row_sink *sqlite_sink_create(sqlite3 *db, int64_t run_id, table_set wanted,
				    struct error *err)
{
	struct sqlite_sink *s = allocate(1, sizeof(*s), err);

	if (!s)
		return NULL;
	s->sink = (struct row_sink){ wanted | TABLE_BIT(TABLE_RUNS), sqlite_put };
	s->db = db;
	s->run_id = run_id;
	return &s->sink;
}
