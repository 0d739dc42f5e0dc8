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

#include "format/record.h"
#include "record/clock.h"
#include "record/events/plan.h"
#include "record/options.h"

/* What the loop offers to sources. It outlives them. */
struct source_host {
	const struct options *options;
	const struct event_plan *plan;
	/*
	 * The command, or 0. It is held before exec until every source has started, and reaped only
	 * after every source has stopped. Orphaned descendants become the recorder's children.
	 */
	pid_t command_pid;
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

struct source_type {
	const char *name;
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
