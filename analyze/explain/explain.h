/* Why frames were late, as one JSON object that docs/explain.md describes, and as text. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analyze/db/sql.h"

/* The tables that explain_build() reads. */
table_set explain_tables(void);
/* Explains the frame @frame_id of a run, or its worst late frames if that is UNKNOWN. */
json_t *explain_build(sqlite3 *db, int64_t run_id, int64_t frame_id, struct error *err);
/* The same, for a caller that has the run's @report from report_build(). */
json_t *explain_with_report(sqlite3 *db, const json_t *report, int64_t frame_id, struct error *err);
int explain_print(const json_t *explanation, FILE *out, struct error *err);
