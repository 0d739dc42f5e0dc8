/*
 * Rows: all that trackers give and all that outputs know. The tables, and a row type for each,
 * are generated from schemas/tables.sql. A cell that is not set is NULL.
 */
#pragma once

#include "format/base/error.h"

enum value_kind {
	VALUE_NULL,
	VALUE_INTEGER,
	VALUE_BITS, /* all 64 bits of an unsigned number; SQLite shows the upper half as negative */
	VALUE_REAL,
	VALUE_TEXT, /* valid UTF-8, borrowed until the row has been put */
};

struct value {
	enum value_kind kind;
	union {
		int64_t integer;
		double real;
		const char *text;
	};
};

#define VALUE_NONE ((struct value){ .kind = VALUE_NULL })

static inline struct value value_integer(int64_t integer)
{
	return (struct value){ VALUE_INTEGER, .integer = integer };
}

/* NULL for UNKNOWN. */
static inline struct value value_known(int64_t integer)
{
	return integer < 0 ? VALUE_NONE : value_integer(integer);
}

static inline struct value value_bits(uint64_t bits)
{
	return (struct value){ VALUE_BITS, .integer = (int64_t)bits };
}

/* NULL for what is not a finite number. */
static inline struct value value_real(double real)
{
	return __builtin_isfinite(real) ? (struct value){ VALUE_REAL, .real = real } : VALUE_NONE;
}

/* NULL for NULL. */
static inline struct value value_text(const char *text)
{
	return text ? (struct value){ VALUE_TEXT, .text = text } : VALUE_NONE;
}

static inline const char *value_text_or(struct value value, const char *otherwise)
{
	return value.kind == VALUE_TEXT ? value.text : otherwise;
}

#include "tables.h"

/* How much of a run is stored. Each level includes those before it. */
enum table_level {
	LEVEL_SUMMARY,
	LEVEL_DETAIL,
	LEVEL_EVENTS,
};

struct column {
	const char *name;
	const char *type; /* as declared in SQL */
};

/* Every table begins with run_id, which is the sink's to add, and is not counted here. */
struct table {
	const char *name;
	enum table_level level;
	size_t column_count;
	const struct column *columns;
};

extern const struct table tables[TABLE_COUNT];

typedef uint64_t table_set;
#define TABLE_BIT(id) ((table_set)1 << (id))

table_set tables_up_to(enum table_level level);
/* The name of the highest level that @set holds all of. */
const char *tables_level_name(table_set set);

/* An output. It embeds this, and gets the rows of the tables it wants, the run's own row last. */
struct row_sink {
	table_set wanted;
	int (*put)(struct row_sink *sink, enum table_id table, const struct value *cells,
		   struct error *err);
};

/* ROW_PUT(sink, err, vblanks, .seq = value_integer(7)). Unwanted rows are not even built. */
#define ROW_PUT(sink, err, table, ...)                                        \
	((sink)->wanted & TABLE_BIT(TABLE_ID_OF_##table)                      \
		 ? (sink)->put(sink, (enum table_id)TABLE_ID_OF_##table,      \
			       (union table##_row){ __VA_ARGS__ }.cells, err) \
		 : 0)

/* Hands each row to several sinks. */
struct row_tee {
	struct row_sink sink;
	struct row_sink *outputs[4];
	size_t count;
};

void row_tee_add(struct row_tee *tee, struct row_sink *output);
