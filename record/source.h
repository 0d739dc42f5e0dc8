/*
 * A source copies one kind of data from the kernel into records. A new one is a file under
 * sources/ and a line in the table in recorder.c. All calls come from the loop's thread, in the
 * order create, start, any number of polls, stop, destroy.
 *
 * Times are CLOCK_MONOTONIC. A record written during a poll must be no earlier than the start of
 * the previous pass over the sources, which is the watermark; with --live, of this pass.
 */
#pragma once

#include <stdio.h>

#include "format/log/record.h"
#include "record/event_names/plan.h"
#include "record/options.h"
#include "record/system/clock.h"
#include "record/system/user.h"

/* For the closing line. */
struct source_totals {
	uint64_t events;
	uint64_t samples;
	uint64_t lost;
	uint64_t uncounted_gaps;
};

/* The loop's. Sources reach it only through the functions below. */
struct source_common {
	struct store *store;
	struct source_totals totals;
	uint32_t series_count;
	uint32_t turn;
	bool told_of_sudo;
};

/* What the loop offers to sources. It outlives them. */
struct source_host {
	const struct options *options;
	const struct event_plan *plan;
	/*
	 * The command, or 0. It is held before exec until every source has started, and reaped only
	 * after every source has stopped. Orphaned descendants become the recorder's children.
	 */
	pid_t command_pid;
	const struct user *command_user; /* whom it runs as, if that is not us; else NULL */
	struct source_common *common;
	struct recorder *recorder;
};

/* Writes @record to the log. A failure of the output is the loop's to notice. */
void source_put(const struct source_host *host, const struct record *record);
/* Something is unavailable or in doubt: one line on standard error, and a note in the log. */
void source_note(const struct source_host *host, const char *source, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* The same for a default that needs privileges. However many do, an ordinary user gets one line. */
void source_refused(const struct source_host *host, const char *source, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* A series id that no other source has. */
uint32_t source_series_id(const struct source_host *host);
/* The group whose turn it is, or 0 if none take turns. It moves on just before each poll. */
uint32_t source_turn(const struct source_host *host);

/* Adds to the closing line the events in ring pages, and the losses counted there. */
void source_count_events(const struct source_host *host, uint64_t events, uint64_t lost);
/* Makes a flight recorder dump. It may be called during a drain, and copies @trigger. */
void source_trigger(const struct source_host *host, const struct record_trigger *trigger);

struct source_type {
	/*
	 * Opens everything and writes its definitions. Returns 1; 0 if there is nothing to record,
	 * after a note if a default is unavailable; or -1 if something asked for by name is.
	 */
	int (*create)(const struct source_host *host, void **ret, struct error *err);
	/* Begins, and takes the sample that later ones are measured from. */
	int (*start)(void *source, struct error *err);
	/* Takes a sample. Called once every interval. */
	int (*poll)(void *source, struct error *err);
	/* Takes the last sample. */
	int (*stop)(void *source, struct error *err);
	/* Optional. Writes again what a reader that starts here would lack, such as names. */
	void (*refresh)(void *source);
	void (*destroy)(void *source);
	/* For --check: prints what this machine and user can record, and how to get the rest. */
	void (*check)(const struct options *options, FILE *out);
};

extern const struct source_type trace_source;
extern const struct source_type threads_source;
extern const struct source_type counters_source;
extern const struct source_type registers_source;
extern const struct source_type sensors_source;
