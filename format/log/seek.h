/* Finds, from a log's block headers alone, which blocks a time window can do without. */
#pragma once

#include "format/log/byte_source.h"

struct log_skip {
	uint32_t sequence;  /* the data blocks before this one are not needed; 0 if all are */
	int64_t horizon_ns; /* nothing in them is later */
};

/*
 * The window begins at @from_ns, and wants @lead_ns of records before anything that is under way
 * then. @source is the whole log, opened anew.
 */
int log_find_skip(struct byte_source source, int64_t from_ns, int64_t lead_ns, struct log_skip *ret,
		  struct error *err);
