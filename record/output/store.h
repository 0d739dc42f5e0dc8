/*
 * What becomes of the records: one log, rotated pieces, or a flight recorder's memory and dumps.
 *
 *	records - writer - blocks -+- outbox - files
 *				   +- flight memory (posted to the outbox on a trigger)
 *
 * Now and then the store wants a cut, where a piece or a dump may begin or end. The sources are
 *drained before it, and write their names and totals again after it.
 */
#pragma once

#include "format/log/record.h"
#include "record/options.h"
#include "record/system/signals.h"
#include "record/system/user.h"

struct store;

struct store *store_create(const struct options *options, const struct user *owner,
			   struct error *err);
void store_destroy(struct store *store);

bool store_is_stdout(const struct store *store);
/* A failure is kept for the calls below. A RECORD_TRIGGER asks for a dump. */
void store_put(struct store *store, const struct record *record);
/* Seals what is waiting. */
int store_flush(struct store *store, struct error *err);
/* Also waits for it to be written, as outbox_wait() does. */
int store_settle(struct store *store, const struct signals *signals, bool stopping,
		 struct error *err);
/* The recording has begun, and may take the place of an earlier one. */
int store_commit(struct store *store, struct error *err);

/* 1 if the output is so far behind that nothing more should be gathered, else 0, or -1. */
int store_is_congested(struct store *store, struct error *err);
/* When a piece is next to begin, and when the open dump is to end; or NEVER. */
int64_t store_cut_due_ns(const struct store *store);
int64_t store_dump_due_ns(const struct store *store);
int store_cut(struct store *store, int64_t now_ns, struct error *err);
/* After each pass: begins a dump that was asked for, and ends one that is due. */
int store_tend_dump(struct store *store, int64_t now_ns, struct error *err);

/* Writes @end, a flight recorder's last dump included, and waits as store_settle() does. */
int store_finish(struct store *store, const struct record *end, const struct signals *signals,
		 bool stopping, struct error *err);
/* After that: the last file's name, and the size of all. */
const char *store_name(const struct store *store);
uint64_t store_size(const struct store *store);
