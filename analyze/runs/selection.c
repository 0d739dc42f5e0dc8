/*
 * Turns a choice of runs into SQL.
 *
 * The newest runs can be found in two ways: by walking the index of dates backwards and checking
 * each run's labels, or by sorting all the runs that have one of the labels. The first suits
 * branch=main, and the second commit=1a2b3c4. SQLite has no statistics to choose by, so both are
 * tried on a growing number of rows until one is enough. The cost is that of the cheaper way.
 */
#include "analyze/runs/selection.h"

int labels_check(const string_list *labels, struct error *err)
{
	for (size_t i = 0; i < labels->count; i++)
		if (labels->items[i][0] == '=' || !strchr(labels->items[i], '='))
			return error_set(err, "the label '%s' is not KEY=VALUE, as in branch=main",
					 labels->items[i]);
	return 0;
}

static int check_ids(sqlite3 *db, const string_list *ids, struct error *err)
{
	for (size_t i = 0; i < ids->count; i++) {
		int64_t found;

		if (sql_integer(
			    sql_prepare(
				    db, err,
				    "SELECT count(*) FROM runs WHERE %Q IN (CAST(run_id AS TEXT), uuid)",
				    ids->items[i]),
			    &found, err) < 0)
			return -1;
		if (!found)
			return error_set(err,
					 "there is no run '%s'; 'fenceline runs DB' lists them",
					 ids->items[i]);
	}
	return 0;
}

static void append_one_of(sqlite3_str *sql, const char *left, const string_list *values)
{
	sqlite3_str_appendf(sql, "%s IN (", left);
	for (size_t i = 0; i < values->count; i++)
		sqlite3_str_appendf(sql, "%s%Q", i ? ", " : "", values->items[i]);
	sqlite3_str_appendall(sql, ")");
}

static void append_label(sqlite3_str *sql, const char *label)
{
	const char *equals = strchr(label, '=');

	sqlite3_str_appendf(sql, "key = %.*Q AND value = %Q", (int)(equals - label), label,
			    equals + 1);
}

/* On a row of `runs` that is called r. */
static void append_conditions(sqlite3_str *sql, const struct run_selection *selection)
{
	if (selection->ids.count) {
		/* Two lists, since SQLite limits a chain of ORs to a thousand. */
		append_one_of(sql, "(CAST(r.run_id AS TEXT)", &selection->ids);
		append_one_of(sql, " OR r.uuid", &selection->ids);
	}
	sqlite3_str_appendall(sql, selection->ids.count ? ")" : "1");
	for (size_t i = 0; i < selection->labels.count; i++) {
		sqlite3_str_appendall(
			sql, " AND EXISTS (SELECT 1 FROM run_labels WHERE run_id = r.run_id AND ");
		append_label(sql, selection->labels.items[i]);
		sqlite3_str_appendall(sql, ")");
	}
}

/* Frees @sql. */
static sqlite3_stmt *prepare_built(sqlite3 *db, sqlite3_str *sql, struct error *err)
{
	char *text = sqlite3_str_finish(sql);
	sqlite3_stmt *statement = text ? sql_prepare(db, err, "%s", text) : NULL;

	if (!text)
		error_no_memory(err);
	sqlite3_free(text);
	return statement;
}

static sqlite3_stmt *prepare_all(sqlite3 *db, const struct run_selection *selection,
				 struct error *err)
{
	sqlite3_str *sql = sqlite3_str_new(db);

	sqlite3_str_appendall(
		sql,
		"SELECT run_id FROM (SELECT run_id, uuid,"
		" coalesce(started_at, max(started_at) OVER (ORDER BY run_id)) AS date FROM runs) r WHERE ");
	append_conditions(sql, selection);
	sqlite3_str_appendall(sql, " ORDER BY date, run_id");
	return prepare_built(db, sql, err);
}

/* A search for the newest @count runs of a selection. */
struct search {
	sqlite3 *db;
	const struct run_selection *selection;
	int64_t count;
	const char *rare_label; /* it starts from this label's runs; if NULL, from the dates */
};

static int has_fewer_runs(const struct search *s, const char *label, int64_t rows,
			  struct error *err)
{
	sqlite3_str *sql = sqlite3_str_new(s->db);
	int64_t found;

	sqlite3_str_appendall(sql, "SELECT count(*) FROM (SELECT 1 FROM run_labels WHERE ");
	append_label(sql, label);
	sqlite3_str_appendf(sql, " LIMIT %lld)", rows);
	return sql_integer(prepare_built(s->db, sql, err), &found, err) < 0 ? -1 : found < rows;
}

/* Whether a walk through the runs with a date, and one through those without, end within @rows. */
static int walks_end_within(const struct search *s, int64_t rows, struct error *err)
{
	sqlite3_str *sql = sqlite3_str_new(s->db);
	int64_t both_end;

	for (int dated = 0; dated < 2; dated++) {
		sqlite3_str_appendf(sql, "%s (SELECT count(*) < %lld OR sum(",
				    dated ? " AND" : "SELECT", rows);
		append_conditions(sql, s->selection);
		sqlite3_str_appendf(
			sql,
			") >= %lld FROM (SELECT run_id, uuid FROM runs WHERE started_at IS %s NULL"
			" ORDER BY started_at DESC, run_id DESC LIMIT %lld) r)",
			s->count, dated ? "NOT" : "", rows);
	}
	return sql_integer(prepare_built(s->db, sql, err), &both_end, err) < 0 ? -1 : both_end == 1;
}

static int plan(struct search *s, struct error *err)
{
	const string_list *labels = &s->selection->labels;
	int status = 0;

	s->rare_label = NULL;
	for (int64_t rows = 2 * s->count; labels->count && !status; rows *= 4) {
		for (size_t i = 0; i < labels->count && !status; i++) {
			status = has_fewer_runs(s, labels->items[i], rows, err);
			s->rare_label = status > 0 ? labels->items[i] : NULL;
		}
		if (!status)
			status = walks_end_within(s, rows, err);
	}
	return status < 0 ? -1 : 0;
}

static void append_newest_of_kind(sqlite3_str *sql, const struct search *s, bool dated)
{
	/* A unary plus keeps SQLite from using the index of dates. */
	const char *date = s->rare_label ? "+started_at" : "started_at";

	sqlite3_str_appendf(
		sql, "(SELECT run_id, started_at AS date FROM runs r WHERE %s IS %s NULL AND ",
		date, dated ? "NOT" : "");
	if (s->rare_label) {
		sqlite3_str_appendall(sql, "run_id IN (SELECT run_id FROM run_labels WHERE ");
		append_label(sql, s->rare_label);
		sqlite3_str_appendall(sql, ") AND ");
	}
	append_conditions(sql, s->selection);
	sqlite3_str_appendf(sql, " ORDER BY %s DESC, run_id DESC LIMIT %lld)", date, s->count);
}

/*
 * Begins a statement that has the table newest (run_id, date). A run without a date takes the
 * latest date of the runs before it. That is looked for only among dates that can make the cut.
 */
static sqlite3_str *begin_with_newest(const struct search *s)
{
	sqlite3_str *sql = sqlite3_str_new(s->db);

	sqlite3_str_appendall(sql, "WITH dated AS MATERIALIZED ");
	append_newest_of_kind(sql, s, true);
	sqlite3_str_appendall(sql, ", undated AS MATERIALIZED ");
	append_newest_of_kind(sql, s, false);
	sqlite3_str_appendf(
		sql,
		", newest AS MATERIALIZED (SELECT * FROM dated UNION ALL SELECT run_id,"
		" (SELECT started_at FROM runs e WHERE +e.run_id < undated.run_id"
		"  AND started_at >= (SELECT iif(count(*) = %lld, min(date), '') FROM dated)"
		"  ORDER BY started_at DESC LIMIT 1)"
		" FROM undated ORDER BY 2 DESC, 1 DESC LIMIT %lld) ",
		s->count, s->count);
	return sql;
}

static int check_selection(sqlite3 *db, const struct run_selection *selection, struct error *err)
{
	return labels_check(&selection->labels, err) < 0 ? -1 : check_ids(db, &selection->ids, err);
}

sqlite3_stmt *run_selection_prepare(sqlite3 *db, const struct run_selection *selection,
				    struct error *err)
{
	/* The limit is beyond any database, and keeps multiples of the count from overflowing. */
	struct search s = { db, selection, .count = MIN(selection->last, INT64_MAX / 16) };

	if (check_selection(db, selection, err) < 0)
		return NULL;
	if (!selection->last)
		return prepare_all(db, selection, err);
	if (plan(&s, err) < 0)
		return NULL;

	sqlite3_str *sql = begin_with_newest(&s);

	sqlite3_str_appendall(sql, "SELECT run_id FROM newest ORDER BY date, run_id");
	return prepare_built(db, sql, err);
}

#define GROUPS_OF_NEWEST \
	"FROM newest n CROSS JOIN run_labels g ON g.run_id = n.run_id AND g.key = %Q"

static int reaches(const struct search *s, const struct run_reach *reach, struct error *err)
{
	sqlite3_str *sql = begin_with_newest(s);
	int64_t enough;

	sqlite3_str_appendf(sql,
			    "SELECT count(*) < %lld OR (count(DISTINCT uuid) >= %lld"
			    " AND (SELECT count(DISTINCT g.value) " GROUPS_OF_NEWEST ") >= %lld)"
			    " FROM newest CROSS JOIN runs USING (run_id)",
			    s->count, (long long)reach->recordings, reach->group_by,
			    (long long)reach->groups);
	return sql_integer(prepare_built(s->db, sql, err), &enough, err) < 0 ? -1 : enough == 1;
}

sqlite3_stmt *run_selection_prepare_recent(sqlite3 *db, const struct run_selection *selection,
					   const struct run_reach *reach, struct error *err)
{
	struct search s = { db, selection,
			    .count = (int64_t)MAX(reach->recordings, reach->groups) };
	int status;

	if (check_selection(db, selection, err) < 0)
		return NULL;
	if (!s.count)
		return prepare_all(db, selection, err);
	while ((status = plan(&s, err) < 0 ? -1 : reaches(&s, reach, err)) == 0)
		s.count *= 2;
	if (status < 0)
		return NULL;

	sqlite3_str *sql = begin_with_newest(&s);

	sqlite3_str_appendall(
		sql, "SELECT run_id FROM (SELECT run_id, date, 1 AS is_recent FROM newest");
	/* A commit that was measured again has older runs too. */
	if (reach->groups) {
		sqlite3_str_appendf(sql,
				    " UNION ALL SELECT r.run_id, started_at, 0"
				    " FROM (SELECT DISTINCT g.value " GROUPS_OF_NEWEST ") v"
				    " CROSS JOIN run_labels l ON l.key = %Q AND l.value = v.value"
				    " CROSS JOIN runs r ON r.run_id = l.run_id"
				    " WHERE r.run_id NOT IN (SELECT run_id FROM newest) AND ",
				    reach->group_by, reach->group_by);
		append_conditions(sql, selection);
	}
	sqlite3_str_appendall(sql, ") ORDER BY is_recent, date, run_id");
	return prepare_built(db, sql, err);
}
