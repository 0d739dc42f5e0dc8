/* Sorts timed records to the two sides of a moment. A ring page may have events on both. */
#pragma once

#include "format/log/record.h"

/* The time of the earliest thing in @record. */
int64_t split_first_ns(const struct record *record, const struct record_layout *layout);

/*
 * Appends, encoded, what @record has before @ts_ns to @before, and the rest to @after. A page's
 * mark for lost events goes to @before, since the loss began earlier. @before may be NULL.
 */
void split_record(const struct record *record, const struct record_layout *layout, int64_t ts_ns,
		  struct buffer *before, struct buffer *after);
