/* Schema versions and migrations, with a made-up schema in three versions. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "analyze/base/embedded.h"
#include "analyze/db/database.h"
#include "format/base/buffer.h"

#define TO_2 "ALTER TABLE jobs ADD COLUMN ns; UPDATE jobs SET ns = us * 1000 -- no semicolon"
#define TO_3 "ALTER TABLE jobs DROP COLUMN us;"
#define INDEX "CREATE INDEX IF NOT EXISTS jobs_by_id ON jobs (id);\n"
#define VIEWS_IN_NS INDEX "CREATE VIEW total AS\nSELECT sum(ns) FROM jobs;\n"

static const struct database_schema first = { "CREATE TABLE jobs (id, us);", INDEX
					      "CREATE VIEW total AS\nSELECT sum(us) FROM jobs;\n" };
static const struct database_schema second = { "CREATE TABLE jobs (id, us, ns);", VIEWS_IN_NS,
					       .steps = { TO_2 } };
static const struct database_schema third = { "CREATE TABLE jobs (id, ns);", VIEWS_IN_NS,
					      .steps = { TO_2, TO_3 } };
static const struct database_schema broken = {
	"", VIEWS_IN_NS, .steps = { TO_2, "DELETE FROM jobs; DROP TABLE absent" }
};

struct fixture {
	char path[64];
	struct buffer original;
};

static void read_file(const char *path, struct buffer *ret)
{
	FILE *file = fopen(path, "rb");
	char chunk[4096];

	assert_non_null(file);
	for (size_t size; !feof(file) && !ferror(file); buffer_append(ret, chunk, size))
		size = fread(chunk, 1, sizeof(chunk), file);
	fclose(file);
}

static sqlite3 *must_open(const struct fixture *f, enum database_access access,
			  const struct database_schema *schema)
{
	struct error err;
	sqlite3 *db = database_open(f->path, access, schema, &err);

	if (!db)
		fail_msg("%s", err.text);
	return db;
}

static void commit(const struct fixture *f, const struct database_schema *schema, const char *sql)
{
	AUTO_DATABASE sqlite3 *db = must_open(f, DATABASE_CREATE, schema);
	struct error err;

	assert_int_equal(sql_run(db, &err, "%s; COMMIT", sql), 0);
}

static int64_t integer(sqlite3 *db, const char *sql)
{
	struct error err;
	int64_t value;

	assert_int_equal(sql_integer(sql_prepare(db, &err, "%s", sql), &value, &err), 0);
	return value;
}

/* Asks SQLite alone, so that no migrated copy can answer. */
static int64_t stored(const struct fixture *f, const char *sql)
{
	AUTO_DATABASE sqlite3 *db = NULL;

	assert_int_equal(sqlite3_open(f->path, &db), SQLITE_OK);
	return integer(db, sql);
}

static void assert_untouched(const struct fixture *f)
{
	AUTO_BUFFER struct buffer now = { 0 };

	read_file(f->path, &now);
	assert_int_equal(now.size, f->original.size);
	assert_memory_equal(now.data, f->original.data, now.size);
}

static int create_first_version(void **state)
{
	struct fixture *f = *state = test_calloc(1, sizeof(*f));

	strcpy(f->path, "/tmp/fenceline-test-XXXXXX");
	assert_int_equal(close(mkstemp(f->path)), 0);
	commit(f, &first,
	       "INSERT INTO jobs VALUES (1, 3), (2, 4); CREATE VIEW mine AS SELECT max(id) FROM jobs");
	read_file(f->path, &f->original);
	return 0;
}

static int remove_file(void **state)
{
	struct fixture *f = *state;
	int status = unlink(f->path);

	buffer_deinit(&f->original);
	test_free(f);
	return status;
}

static void each_step_runs_once(void **state)
{
	commit(*state, &second, "");
	assert_int_equal(stored(*state, "PRAGMA user_version"), 2);
	assert_int_equal(stored(*state, "SELECT * FROM total"), 7000);
	commit(*state, &second, "");
	commit(*state, &third, "");
	assert_int_equal(stored(*state, "PRAGMA user_version"), 3);
	assert_int_equal(stored(*state, "SELECT * FROM total"), 7000);
}

static void skipped_versions_run_in_order_and_spare_the_users_views(void **state)
{
	commit(*state, &third, "");
	assert_int_equal(stored(*state, "PRAGMA user_version"), 3);
	assert_int_equal(stored(*state, "SELECT * FROM total"), 7000);
	assert_int_equal(stored(*state, "SELECT count(*) FROM pragma_table_info('jobs')"), 2);
	assert_int_equal(stored(*state, "SELECT * FROM mine"), 2);
}

static void a_failing_step_undoes_those_before_it(void **state)
{
	const struct fixture *f = *state;
	struct error err;

	for (enum database_access access = DATABASE_READ; access <= DATABASE_CREATE; access++) {
		assert_null(database_open(f->path, access, &broken, &err));
		assert_non_null(strstr(err.text, "from version 2 to 3: no such table: absent"));
		assert_untouched(f);
	}
}

static void a_write_that_is_abandoned_takes_its_migration_along(void **state)
{
	sqlite3_close(must_open(*state, DATABASE_CHANGE, &third));
	assert_untouched(*state);
}

static void reading_migrates_a_copy_that_cannot_be_changed(void **state)
{
	static const mode_t modes[] = { 0600, 0400 };
	const struct fixture *f = *state;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		assert_int_equal(chmod(f->path, modes[i]), 0);

		AUTO_DATABASE sqlite3 *db = must_open(f, DATABASE_READ, &third);
		assert_int_equal(integer(db, "SELECT * FROM total"), 7000);
		assert_int_equal(sql_run(db, &err, "DELETE FROM jobs"), -1);
		assert_untouched(f);
	}
}

static void a_newer_version_is_refused(void **state)
{
	struct fixture *f = *state;
	struct error err;

	commit(f, &third, "");
	f->original.size = 0;
	read_file(f->path, &f->original);
	for (enum database_access access = DATABASE_READ; access <= DATABASE_CREATE; access++) {
		assert_null(database_open(f->path, access, &second, &err));
		assert_non_null(strstr(err.text, "version 3, and this Fenceline knows up to 2"));
		assert_untouched(f);
	}
}

static void a_new_database_starts_at_the_newest_version(void **state)
{
	const struct fixture *f = *state;

	assert_int_equal(unlink(f->path), 0);
	commit(f, &third, "INSERT INTO jobs VALUES (1, 5)");
	assert_int_equal(stored(f, "PRAGMA user_version"), 3);
	assert_int_equal(stored(f, "SELECT * FROM total"), 5);
}

static void the_real_views_survive_a_migration(void **state)
{
	static const char objects[] = "SELECT count(*) FROM sqlite_master";
	struct database_schema real = { embedded_text("schemas/tables.sql"),
					embedded_text("schemas/views.sql"),
					embedded_text("schemas/indexes.sql") };
	const struct fixture *f = *state;

	assert_int_equal(unlink(f->path), 0);
	commit(f, &real, "");

	int64_t before = stored(f, objects);
	real.steps[0] = "ALTER TABLE runs ADD COLUMN extra";
	commit(f, &real, "");
	assert_int_equal(stored(f, "PRAGMA user_version"), 2);
	assert_int_equal(stored(f, objects), before);
}

#define WITH_FILE(test) cmocka_unit_test_setup_teardown(test, create_first_version, remove_file)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_FILE(each_step_runs_once),
		WITH_FILE(skipped_versions_run_in_order_and_spare_the_users_views),
		WITH_FILE(a_failing_step_undoes_those_before_it),
		WITH_FILE(a_write_that_is_abandoned_takes_its_migration_along),
		WITH_FILE(reading_migrates_a_copy_that_cannot_be_changed),
		WITH_FILE(a_newer_version_is_refused),
		WITH_FILE(a_new_database_starts_at_the_newest_version),
		WITH_FILE(the_real_views_survive_a_migration),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
