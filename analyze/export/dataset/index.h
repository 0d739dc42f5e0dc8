/* Which recording each partition of a dataset comes from. A partition's name does not say. */
#pragma once

#include "analyze/runs/identity.h"

struct dataset_entry {
	int64_t run_id;
	char uuid[sizeof(((struct run_outcome *)NULL)->uuid)];
};

/* Zeroed, it can be deinitialized. */
struct dataset_index {
	const char *directory;
	ARRAY(struct dataset_entry) entries;
};

int dataset_index_init(struct dataset_index *index, const char *directory, struct error *err);
void dataset_index_deinit(struct dataset_index *index);

/* Adds the partitions of the recording @uuid to @ret, earliest first, with their paths as names. */
int dataset_index_find(const struct dataset_index *index, const char *uuid, struct ledger *ret,
		       struct error *err);
