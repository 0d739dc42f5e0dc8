/*
 * A database is ours if it has our application id; user_version is its schema version. It keeps
 * SQLite's rollback journal rather than a write-ahead log, so that it is one file at rest and opens
 * from a read-only place.
 */
#include "analyze/output/database.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "analyze/embedded.h"
#include "analyze/output/staged_file.h"
#include "format/file.h"
#include "format/text.h"

#define BUSY_PAUSE_MS 20
#define BUSY_NOTICE_MS 3000
#define BUSY_TIMEOUT_MS (60 * 60 * 1000)

bool database_recognize(const char *path)
{
	static const char magic[] = "SQLite format 3";
	char start[sizeof(magic)];
	struct stat status;

	if (strcmp(path, "-") == 0 || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && file_read_fully(fd, start, sizeof(start)) == (ssize_t)sizeof(start) &&
	       memcmp(start, magic, sizeof(magic)) == 0;
}

static int wait_for_lock(void *db, int attempts)
{
	if (attempts == BUSY_NOTICE_MS / BUSY_PAUSE_MS)
		text_message("waiting for another program to finish with %s",
			     sqlite3_db_filename(db, "main"));
	sqlite3_sleep(BUSY_PAUSE_MS);
	return attempts < BUSY_TIMEOUT_MS / BUSY_PAUSE_MS;
}

/* SQLite tries again read-only, and so reports the wrong errno. */
static void explain_refusal(const char *path, struct error *err)
{
	AUTO_FREE char *directory = directory_of(path);
	int errnum = EISDIR;

	if (access(path, R_OK) < 0 &&
	    (errno != ENOENT || !directory || access(directory, W_OK) < 0))
		errnum = errno;
	error_errno(err, errnum, "cannot open it");
	error_remedy(err, "name a file in a directory that exists and that you may write to");
}

static sqlite3 *connect(const char *path, int flags, struct error *err)
{
	AUTO_DATABASE sqlite3 *db = NULL;
	AUTO_BUFFER struct buffer name = { 0 };

	/* With a directory in front, ":memory:" and "file:..." are ordinary names. */
	buffer_printf(&name, "%s%s", *path && *path != '/' ? "./" : "", path);
	if (buffer_check(&name, err) < 0)
		return NULL;
	if (sqlite3_open_v2(buffer_string(&name), &db, flags | SQLITE_OPEN_NOMUTEX, NULL) !=
	    SQLITE_OK) {
		explain_refusal(path, err);
		return NULL;
	}
	sqlite3_busy_handler(db, wait_for_lock, db);
	/* The file may be a stranger's. */
	sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	return take_pointer(&db);
}

static int create_schema(sqlite3 *db, struct error *err)
{
	return sql_run(db, err, "%s%s PRAGMA application_id = %d; PRAGMA user_version = %d",
		       embedded_text("schemas/tables.sql"), embedded_text("schemas/views.sql"),
		       DATABASE_APPLICATION_ID, DATABASE_VERSION);
}

/* @ret is the schema version, or 0 for a database with nothing in it. */
static int read_version(sqlite3 *db, int64_t *ret, struct error *err)
{
	int64_t id, objects;

	if (sql_integer(sql_prepare(db, err, "SELECT count(*) FROM sqlite_master"), &objects, err) <
		    0 ||
	    sql_integer(sql_prepare(db, err, "PRAGMA application_id"), &id, err) < 0 ||
	    sql_integer(sql_prepare(db, err, "PRAGMA user_version"), ret, err) < 0)
		return -1;
	if (!objects && !id && !*ret)
		return 0;
	if (id != DATABASE_APPLICATION_ID || *ret < 1)
		return error_set(
			err,
			"it is another program's database; name a new file, or one that fenceline export made");
	if (*ret > DATABASE_VERSION)
		return error_set(
			err,
			"its schema is version %lld, and this Fenceline knows up to %d; upgrade Fenceline",
			(long long)*ret, DATABASE_VERSION);
	return 0;
}

static int begin_writing(sqlite3 *db, struct error *err)
{
	int64_t version;

	if (sqlite3_db_readonly(db, "main"))
		return error_set(err,
				 "it is read-only; change its permissions, or name another file");
	if (sql_run(db, err, "BEGIN IMMEDIATE") < 0)
		return sqlite3_errcode(db) == SQLITE_NOTADB ? error_remedy(err, "name a new file")
							    : -1;
	if (read_version(db, &version, err) < 0)
		return -1;
	return version ? 0 : create_schema(db, err);
}

sqlite3 *database_open_for_writing(const char *path, struct error *err)
{
	AUTO_DATABASE sqlite3 *db = connect(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err);

	if (db && begin_writing(db, err) == 0)
		return take_pointer(&db);
	error_context(err, "%s", path);
	return NULL;
}

static int begin_reading(sqlite3 *db, struct error *err)
{
	int64_t version;

	if (sql_run(db, err, "PRAGMA query_only = 1") < 0 || read_version(db, &version, err) < 0)
		return -1;
	return version ? 0 : error_set(err, "it is empty; add runs with fenceline export --sqlite");
}

sqlite3 *database_open_for_reading(const char *path, struct error *err)
{
	/* Writable if possible, since only then can SQLite undo what a killed export began. */
	AUTO_DATABASE sqlite3 *db = connect(path, SQLITE_OPEN_READWRITE, err);

	if (db && begin_reading(db, err) == 0)
		return take_pointer(&db);
	error_context(err, "%s", path);
	return NULL;
}

sqlite3 *database_create_scratch(struct error *err)
{
	AUTO_DATABASE sqlite3 *db = connect("", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err);

	if (!db || sql_run(db, err, "BEGIN") < 0 || create_schema(db, err) < 0 ||
	    sql_run(db, err, "COMMIT") < 0)
		return NULL;
	return take_pointer(&db);
}

int database_next_run_id(sqlite3 *db, int64_t *ret, struct error *err)
{
	return sql_integer(
		sql_prepare(
			db, err,
			"SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = 'runs'"),
		ret, err);
}
