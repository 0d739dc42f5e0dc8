/*
 * A dataset is a directory of partitions, one for each run: run_id=N/TABLE.csv.gz. A partition is
 * written under a name that begins with a dot, which query engines pass over, and one rename
 * publishes all its tables. Renaming onto a partition fails, so writers need no lock: of those that
 * bring the same run, the first wins.
 */
#pragma once

#include <zlib.h>

#include "analyze/rows/rows.h"
#include "format/base/string_list.h"

/* Zeroed, it can be deinitialized. */
struct partition {
	struct row_sink sink;
	struct buffer path;
	struct buffer staging_path; /* empty unless that directory exists */
	string_list replaced;	    /* the paths of the partitions that it takes the place of */
	gzFile files[TABLE_COUNT];
	struct buffer line;
};

/* Creates @directory if need be, and checks that partitions can be added to it. */
int dataset_prepare(const char *directory, struct error *err);
/* The same for a run on every machine, and in every version. Never negative. */
int64_t dataset_run_id(const char *uuid, int64_t first_ns, int64_t last_ns);

/* Begins a hidden partition, whose sink then takes the run's rows. */
int partition_init(struct partition *p, const char *directory, int64_t run_id, struct error *err);
/* Discards what was not published. */
void partition_deinit(struct partition *p);
/* Publishing will remove the partition @path, which is borrowed. */
int partition_replace(struct partition *p, const char *path, struct error *err);
/* After the run's own row. Returns 1, 0 if another writer was first, or -1. */
int partition_publish(struct partition *p, struct error *err);
