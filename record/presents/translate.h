/* Turns an untrusted ring entry into a record, on the run's clock and with the run's ids. */
#pragma once

#include "format/log/record.h"
#include "record/presents/reader.h"

struct translation {
	int64_t pid, tid;
	int64_t offset_ns;    /* how far the program's clock is ahead of the run's */
	int64_t earliest_ns;  /* no true time is before this */
	int64_t latest_ns;    /* or after this */
	int64_t watermark_ns; /* an earlier entry becomes a record of this time, with an age */
};

/* A time of the program's on the run's clock, or UNKNOWN if it cannot be true. */
int64_t translate_time(const struct translation *t, int64_t ts_ns);
/* False if the entry makes no sense. @ret borrows from @item. */
bool translate_entry(const struct translation *t, const struct ring_item *item, struct record *ret);
