/* Reads back a small table of a published partition, such as `runs` or `run_labels`. */
#pragma once

#include "analyze/rows/rows.h"
#include "format/base/string_list.h"

/* Zeroed, it can be deinitialized. */
struct dataset_table {
	struct buffer text;
	char *unread;
	string_list names; /* of the columns */
	string_list cells; /* of the current row; NULL for NULL */
};

/* Reads the table of partition @run_id in @directory. A missing file sets err->errnum to ENOENT. */
int dataset_table_init(struct dataset_table *t, const char *directory, int64_t run_id,
		       enum table_id id, struct error *err);
void dataset_table_deinit(struct dataset_table *t);

#define AUTO_DATASET_TABLE AUTO(dataset_table_deinit)

/* Returns 1 with a row, 0 at the end, or -1. */
int dataset_table_next(struct dataset_table *t, struct error *err);
/* NULL, or UNKNOWN, for NULL and for a column that the table lacks. */
const char *dataset_table_text(const struct dataset_table *t, const char *column);
int64_t dataset_table_integer(const struct dataset_table *t, const char *column);
