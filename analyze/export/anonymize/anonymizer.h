/*
 * A filter in front of a log's writer, which makes the log fit to publish. Only what is known to
 * be safe passes, and the analyzer gets the same figures from the result. docs/anonymizing.md says
 * what is replaced and what remains.
 */
#pragma once

#include "format/base/string_list.h"
#include "format/log/writer.h"

struct anonymize_options {
	string_list kept;	  /* names that stay */
	const char *frame_marker; /* markers that match become "frame N"; may be NULL */
};

struct anonymizer;

/* The id of the new log. It differs, so that neither log replaces or passes for the other. */
struct run_id anonymizer_run_id(struct run_id original);

/* Borrows both arguments. */
struct anonymizer *anonymizer_create(const struct anonymize_options *options,
				     struct log_writer *writer, struct error *err);
void anonymizer_destroy(struct anonymizer *a);

static inline void anonymizer_destroy_guard(struct anonymizer **a)
{
	anonymizer_destroy(*a);
}

#define AUTO_ANONYMIZER AUTO(anonymizer_destroy_guard)

/* In place of log_writer_put(). */
int anonymizer_put(struct anonymizer *a, const struct record *record, struct error *err);
/* Tells the user, on standard error, what was replaced, what was dropped and what remains. */
void anonymizer_print_summary(const struct anonymizer *a);
