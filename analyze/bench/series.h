/*
 * The runs of one command. Each is recorded by fenceline-record, checked, and analysed into a
 * scratch database, while nothing else of ours runs. A log that is not kept never has a name, so
 * none is left behind however we end.
 */
#pragma once

#include "analyze/bench/children.h"
#include "analyze/bench/request.h"
#include "analyze/db/sql.h"

/* Zeroed, it can be deinitialized. */
struct series {
	const struct bench_request *request;
	struct children *children;
	const char *name;	  /* "base", "new", or the program's */
	const string_list *words; /* the command */
	struct buffer folder;	  /* where its logs are kept; empty if they are not */
	sqlite3 *db;		  /* its runs have the ids from 1 to `count` */
	int64_t count;
	struct buffer log_path; /* of the last run */
	int log_fd;		/* behind that path, if it is above 0 */
	bool unconfirmed;	/* deinit deletes that log, even if logs are kept */
	char activity[64];
};

/* Borrows all it is given. Logs are kept in @subfolder of the request's folder; it may be NULL. */
int series_init(struct series *s, const struct bench_request *request, struct children *children,
		const char *name, const string_list *words, const char *subfolder,
		struct error *err);
void series_deinit(struct series *s);

/*
 * Both return 1, 0 if we were interrupted, or -1. A command that fails is an error, and the end of
 * its output is printed.
 */
int series_warm_up(struct series *s, struct error *err);
int series_record(struct series *s, struct error *err);
/* Analyses the run that was just recorded, which counts from then on. */
int series_add(struct series *s, struct error *err);
/* Prints the notes of the first run of @s, except those that @told, which may be NULL, has too. */
int series_print_notes(const struct series *s, const struct series *told, struct error *err);
