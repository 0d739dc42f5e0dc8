/* The generated table descriptions, and a sink that feeds several. */
#include "analyze/rows/rows.h"

#include <assert.h>

const struct table tables[TABLE_COUNT] = {
#include "tables.inc"
};

static_assert(TABLE_COUNT <= 64, "a table_set has a bit for each table");

table_set tables_up_to(enum table_level level)
{
	table_set set = 0;

	for (size_t i = 0; i < TABLE_COUNT; i++)
		if (tables[i].level <= level)
			set |= TABLE_BIT(i);
	return set;
}

const char *tables_level_name(table_set set)
{
	if (!(tables_up_to(LEVEL_EVENTS) & ~set))
		return "events";
	return tables_up_to(LEVEL_DETAIL) & ~set ? "summary" : "detail";
}

static int tee_put(struct row_sink *sink, enum table_id table, const struct value *cells,
		   struct error *err)
{
	struct row_tee *tee = (struct row_tee *)sink;

	for (size_t i = 0; i < tee->count; i++) {
		struct row_sink *output = tee->outputs[i];

		if (output->wanted & TABLE_BIT(table) && output->put(output, table, cells, err) < 0)
			return -1;
	}
	return 0;
}

void row_tee_add(struct row_tee *tee, struct row_sink *output)
{
	assert(tee->count < ARRAY_SIZE(tee->outputs));
	tee->outputs[tee->count++] = output;
	tee->sink.wanted |= output->wanted;
	tee->sink.put = tee_put;
}
