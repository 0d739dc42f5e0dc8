/* What `explain --frame` prints about the late frames and the longest, as a row for each line. */
#include "analyze/explain/explain.h"
#include "analyze/page/writer.h"
#include "analyze/report/values.h"
#include "format/base/units.h"

/* A scratch database has no indexes, and without these each frame would read both tables whole. */
static int add_indexes(sqlite3 *db, struct error *err)
{
	int64_t is_stored;

	if (sql_integer(sql_prepare(db, err, "PRAGMA query_only"), &is_stored, err) < 0)
		return -1;
	if (is_stored)
		return 0;
	return sql_run(db, err,
		       "CREATE INDEX page_steps ON frame_path (run_id, frame_id);"
		       "CREATE INDEX page_samples ON stack_samples (run_id, ts_ns)");
}

static int put_explanation(const struct page_writer *w, struct section *lines, int64_t frame_id,
			   struct error *err)
{
	json_auto_t *explanation = explain_with_report(w->db, w->report, frame_id, err);
	AUTO_FREE char *text = NULL;
	size_t size = 0;

	if (!explanation)
		return -1;

	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return error_no_memory(err);

	int status = explain_print(explanation, stream, err);

	if (fclose(stream) != 0 && status >= 0)
		return error_no_memory(err);
	for (struct bytes rest = { text, size }; status >= 0 && rest.size;) {
		section_put_integer(lines, frame_id);
		section_put_text(lines, bytes_split(&rest, '\n'));
	}
	return status;
}

static int remark_on_limit(const struct page_writer *w, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	int64_t late = report_integer(json_object_get(w->report, "totals"), "frame.late");

	if (late > MAX_EXPLAINED_FRAMES &&
	    !report_text_is(json_object_get(w->report, "run"), "level", "summary"))
		buffer_printf(&text,
			      "Of %s late frames, the longest %s have an explanation here. "
			      "'fenceline explain --frame ID' explains any other.",
			      units_count((uint64_t)late).text,
			      units_count(MAX_EXPLAINED_FRAMES).text);
	return page_remark(w, &text, err);
}

int page_write_explanations(struct page_writer *w, struct error *err)
{
	static const char *const columns[] = { "frame_id", "line" };
	AUTO_SECTION struct section lines = { .texts = &w->texts };

	if (add_indexes(w->db, err) < 0 ||
	    section_add_columns(&lines, columns, ARRAY_SIZE(columns), err) < 0)
		return -1;

	AUTO_STATEMENT sqlite3_stmt *frames = page_prepare(w, "explained", err);
	int status = frames ? 1 : -1;

	while (status > 0 && (status = sql_step(frames, err)) > 0)
		if (put_explanation(w, &lines, sqlite3_column_int64(frames, 0), err) < 0)
			return -1;
	if (status < 0 || remark_on_limit(w, err) < 0)
		return -1;
	return section_write(&lines, w->out, "explanations", 0, 1, err);
}
