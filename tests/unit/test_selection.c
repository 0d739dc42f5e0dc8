/* Choosing the newest runs: the result against a plain sort, and the cost in SQLite's steps. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analyze/db/database.h"
#include "analyze/runs/selection.h"

#define RELEASED_DATABASE "tests/fixtures/v1/runs.db"

/* @date is an expression of the run's number, i. Commits have five runs; one run in ten is off
 * main. */
static void fill(sqlite3 *db, int runs, const char *date)
{
	struct error err;

	if (sql_run(db, &err,
		    "PRAGMA query_only = 0; DELETE FROM runs; DELETE FROM run_labels;"
		    "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < %d)"
		    " INSERT INTO runs (run_id, uuid, started_at) SELECT i, 'u' || i, datetime(%s, 'unixepoch') FROM n;"
		    "INSERT INTO run_labels SELECT run_id, 'branch', iif(run_id %% 10, 'main', 'topic') FROM runs;"
		    "INSERT INTO run_labels SELECT run_id, 'commit', (run_id - 1) / 5 FROM runs",
		    runs, date) < 0)
		fail_msg("%s", err.text);
}

static int count_step(void *steps)
{
	++*(size_t *)steps;
	return 0;
}

static size_t steps_to_choose(sqlite3 *db, const char *label, const struct run_reach *reach)
{
	const struct run_selection selection = { .labels = { .items = &label,
							     .count = label != NULL } };
	struct error err;
	size_t steps = 0, rows = 0;

	sqlite3_progress_handler(db, 1, count_step, &steps);

	AUTO_STATEMENT sqlite3_stmt *chosen =
		run_selection_prepare_recent(db, &selection, reach, &err);

	assert_non_null(chosen);
	while (sql_step(chosen, &err) > 0)
		rows++;
	sqlite3_progress_handler(db, 0, NULL, NULL);
	assert_true(rows >= 5);
	return steps;
}

static void check_cost(sqlite3 *db, const char *date)
{
	static const char *const labels[] = { NULL, "branch=main", "commit=2" };
	static const struct run_reach reaches[] = { { .recordings = 20 },
						    { .groups = 4, .group_by = "commit" } };
	size_t few[ARRAY_SIZE(labels) * 2];

	fill(db, 1000, date);
	for (size_t i = 0; i < ARRAY_SIZE(few); i++)
		few[i] = steps_to_choose(db, labels[i / 2], &reaches[i % 2]);
	fill(db, 50000, date);
	for (size_t i = 0; i < ARRAY_SIZE(few); i++)
		assert_in_range(steps_to_choose(db, labels[i / 2], &reaches[i % 2]), 1,
				few[i] * 11 / 10);
}

static void the_cost_does_not_grow_with_the_history(void **state)
{
	struct error err;
	AUTO_DATABASE sqlite3 *db = database_create_scratch(&err);

	assert_non_null(db);
	check_cost(db, "i");
	check_cost(db, "NULL");
}

/* Reading migrates a private copy, so the fixture is not changed. */
static void nor_in_a_migrated_database(void **state)
{
	struct error err;
	AUTO_DATABASE sqlite3 *db = database_open_for_reading(RELEASED_DATABASE, &err);

	assert_non_null(db);
	check_cost(db, "iif(i % 20 = 19, NULL, i)");
}

static void check_against_a_sort(sqlite3 *db, const char *label, int64_t last)
{
	const struct run_selection selection = { .labels = { .items = &label, .count = 1 },
						 .last = last };
	struct error err;
	AUTO_STATEMENT sqlite3_stmt *chosen = run_selection_prepare(db, &selection, &err);
	AUTO_STATEMENT sqlite3_stmt *sorted = sql_prepare(
		db, &err,
		"SELECT run_id FROM (SELECT run_id, coalesce(started_at,"
		"  (SELECT max(started_at) FROM runs e WHERE e.run_id < r.run_id)) AS date"
		" FROM runs r JOIN run_labels USING (run_id) WHERE key || '=' || value = %Q"
		" ORDER BY date DESC, run_id DESC LIMIT %lld) ORDER BY date, run_id",
		label, last);

	assert_true(chosen && sorted);
	while (sql_step(sorted, &err) > 0) {
		assert_int_equal(sql_step(chosen, &err), 1);
		assert_int_equal(sqlite3_column_int(chosen, 0), sqlite3_column_int(sorted, 0));
	}
	assert_int_equal(sql_step(chosen, &err), 0);
}

static void the_newest_are_those_of_a_plain_sort(void **state)
{
	static const char *const dates[] = { "i",
					     "NULL",
					     "i * 7919 % 41",
					     "iif(i * i % 7 < 3, NULL, i * 7919 % 101)",
					     "iif(i < 30, NULL, i)",
					     "iif(i > 110, NULL, 200 - i)" };
	static const char *const labels[] = { "branch=main", "branch=topic", "commit=3",
					      "no=such" };
	struct error err;
	AUTO_DATABASE sqlite3 *db = database_create_scratch(&err);

	for (size_t d = 0; d < ARRAY_SIZE(dates); d++) {
		fill(db, 120, dates[d]);
		for (size_t l = 0; l < ARRAY_SIZE(labels); l++)
			for (int64_t last = 1; last < 300; last *= 3)
				check_against_a_sort(db, labels[l], last);
	}
}

static void pieces_count_once_and_a_group_brings_its_older_runs(void **state)
{
	struct error err;
	AUTO_DATABASE sqlite3 *db = database_create_scratch(&err);
	const struct run_selection all = { 0 };
	int64_t oldest;

	fill(db, 500, "i");
	assert_int_equal(
		sql_run(db, &err,
			"UPDATE runs SET uuid = 'one' WHERE run_id > 450;"
			"UPDATE run_labels SET value = 99 WHERE key = 'commit' AND run_id = 7"),
		0);
	assert_int_equal(
		sql_integer(run_selection_prepare_recent(
				    db, &all, &(struct run_reach){ .recordings = 3 }, &err),
			    &oldest, &err),
		0);
	assert_in_range(oldest, 8, 449);
	assert_int_equal(
		sql_integer(run_selection_prepare_recent(
				    db, &all,
				    &(struct run_reach){ .groups = 2, .group_by = "commit" }, &err),
			    &oldest, &err),
		0);
	assert_int_equal(oldest, 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_cost_does_not_grow_with_the_history),
		cmocka_unit_test(nor_in_a_migrated_database),
		cmocka_unit_test(the_newest_are_those_of_a_plain_sort),
		cmocka_unit_test(pieces_count_once_and_a_group_brings_its_older_runs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
