/*
 * Chooses runs of a database. Runs are ordered by started_at; one that has none, such as a
 * trace.dat, counts as newer than every run that was added before it.
 */
#pragma once

#include "analyze/db/sql.h"
#include "format/base/string_list.h"

/* A run must meet all three. All zero selects every run. */
struct run_selection {
	string_list ids;    /* run ids or uuids; one must match */
	string_list labels; /* KEY=VALUE; all must match */
	int64_t last;	    /* only this many of the most recent; 0 for all */
};

static inline void run_selection_deinit(struct run_selection *selection)
{
	string_list_deinit(&selection->ids);
	string_list_deinit(&selection->labels);
}

/* Checks that each of @labels is KEY=VALUE. */
int labels_check(const string_list *labels, struct error *err);

/* The statement has one column, run_id, oldest first. An id that no run has is an error. */
sqlite3_stmt *run_selection_prepare(sqlite3 *db, const struct run_selection *selection,
				    struct error *err);

/* How far back a choice must go, at least. A count of 0 asks for nothing. */
struct run_reach {
	size_t recordings; /* pieces of one recording count once */
	size_t groups;	   /* values of the label @group_by; every run of each is included */
	const char *group_by;
};

/*
 * The same, but it may omit runs that are older than @reach, so that its cost does not grow with
 * the history. If @reach asks for nothing, none is omitted. The selection's `last` is not used.
 */
sqlite3_stmt *run_selection_prepare_recent(sqlite3 *db, const struct run_selection *selection,
					   const struct run_reach *reach, struct error *err);
