/* What the parts that write a report's page share. */
#pragma once

#include "analyze/page/section.h"
#include "analyze/page/thinning.h"

#define MAX_EXPLAINED_FRAMES 1000

struct page_writer {
	sqlite3 *db;
	const json_t *report;
	int64_t run_id;
	int64_t origin_ns; /* times in the page count from it */
	FILE *out;
	struct text_list texts;
	struct thinning thinning;
	json_t *remarks; /* sentences on what the page leaves out */
};

/* Prepares schemas/page/@name.sql, with :run, :origin and :explained bound. */
sqlite3_stmt *page_prepare(const struct page_writer *w, const char *name, struct error *err);
/* Binds the parameter @name, if the statement has it. */
void page_bind(sqlite3_stmt *statement, const char *name, int64_t value);
/* Adds the sentence in @text, unless that is empty. */
int page_remark(const struct page_writer *w, struct buffer *text, struct error *err);

/* Writes the sections `states`, `cpu_states` and `state_threads`. */
int page_write_states(struct page_writer *w, int64_t total, int64_t stride, struct error *err);
/* Writes the section `explanations`. */
int page_write_explanations(struct page_writer *w, struct error *err);
