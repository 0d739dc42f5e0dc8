/*
 * Whether two runs are the same, one is part of the other, or they overlap. Every command that
 * could count a job twice asks here.
 *
 * A recording is known by its uuid, which all its pieces and copies share. A run is the stretch of
 * a recording that was read, less the holes where pieces or blocks were missing. For a recording
 * in the pieces 1, 2 and 3:
 *
 *	pieces 1, 2  against  1        RUN_MORE
 *	pieces 1, 3  against  1, 2, 3  RUN_PART, although both begin and end together
 *	pieces 1, 2  against  2, 3     RUN_OVERLAPS
 *	pieces 1, 3  against  2        RUN_SEPARATE, as they share no job
 */
#pragma once

#include "analyze/input/input.h"
#include "analyze/model/run.h"

/* Time that is missing from the input itself. Events that the kernel lost are no hole. */
struct run_hole {
	int64_t from_ns; /* the last watermark before it; this is what the table `gaps` keeps */
	int64_t seen_ns; /* the latest record before it, which may be a little later */
	int64_t to_ns;
};

/* Zeroed, it is empty and ready to observe records. A time that is not known is 0. */
struct run_identity {
	int64_t first_ns;
	int64_t start_ns;     /* as runs.window_from_ns; a piece starts where the one before ends */
	int64_t watermark_ns; /* the last; 0 for a stored run */
	int64_t last_ns;
	int64_t from_ns, to_ns; /* of its time window; the records around that are not part of it */
	bool damaged;
	ARRAY(struct run_hole) holes;
};

static inline void identity_deinit(struct run_identity *identity)
{
	free(identity->holes.items);
	*identity = (struct run_identity){ 0 };
}

#define AUTO_IDENTITY AUTO(identity_deinit)

int identity_copy(const struct run_identity *from, struct run_identity *ret, struct error *err);

/* From an input: give it every record, and then finish it. @outcome is NULL without an analysis. */
int identity_observe(struct run_identity *identity, const struct record *record, struct error *err);
void identity_finish(struct run_identity *identity, const struct run_outcome *outcome);
/* Both steps, for an input that is read for nothing else. */
int identity_measure(struct input *input, struct run_identity *ret, struct error *err);
/* From stored rows: set the times and `damaged`, give it each gap, and then finish it. */
int identity_add_gap(struct run_identity *identity, int64_t from_ns, const struct record_gap *gap,
		     struct error *err);

/* What one run is to another. */
enum run_relation {
	RUN_SEPARATE,
	RUN_SAME,
	RUN_PART, /* the other holds all of it, and more */
	RUN_MORE, /* it holds all of the other, and more */
	RUN_OVERLAPS,
};

/* For two runs of one recording. */
enum run_relation identity_relate(const struct run_identity *run, const struct run_identity *other);

struct ledger_entry {
	char *uuid;
	struct run_identity identity;
	int64_t id; /* the owner's number for the run */
	char *name; /* for messages */
	bool replaced;
	struct ledger_entry *next;	    /* added later, with the same hash of its uuid */
	struct ledger_entry *also_replaced; /* see struct ledger_match */
};

/* The runs that a database, a dataset or a command already has. Zeroed, it is empty. */
struct ledger {
	struct map by_uuid;
};

void ledger_deinit(struct ledger *ledger);

#define AUTO_LEDGER AUTO(ledger_deinit)

/* Copies what it is given. @identity may be NULL if only ledger_has_recording() will be asked. */
int ledger_add(struct ledger *ledger, const char *uuid, const struct run_identity *identity,
	       int64_t id, const char *name, struct error *err);
bool ledger_has_recording(const struct ledger *ledger, const char *uuid);

struct ledger_match {
	enum run_relation relation;
	/* NULL for RUN_SEPARATE. For RUN_MORE, it is the first in a list by `also_replaced`. */
	struct ledger_entry *entry;
};

/*
 * Decides what becomes of a new run, so that no job is counted twice:
 *
 *	RUN_SEPARATE         add it
 *	RUN_SAME, RUN_PART   leave it out
 *	RUN_MORE             it replaces the listed entries, which later matches pass over
 *	RUN_OVERLAPS         refuse it
 */
struct ledger_match ledger_match(struct ledger *ledger, const char *uuid,
				 const struct run_identity *identity);
/* Sets the error for RUN_OVERLAPS between the run called @name and @entry. Returns -1. */
int ledger_refuse_overlap(const char *name, const struct ledger_entry *entry, struct error *err);
