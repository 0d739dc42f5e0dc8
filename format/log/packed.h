/*
 * The packed encoding of a data block: the same bytes as the plain one, rearranged so that zstd has
 * little left to do. docs/log-format.md gives the layout.
 *
 * The entries of ring pages are sorted into kinds, by event and size. An entry's time becomes a
 * symbol for its magnitude and a few raw bits. Its body is either one of the kind's last 256 new
 * bodies, or the kind's previous body with some words changed. Everything else is copied as it is,
 * so nothing here has to understand an event, or can lose one.
 */
#pragma once

#include "format/log/backlog.h"

#define PACKED_MAX_KINDS 128
#define PACKED_MAX_BODY 4096
#define PACKED_SLOTS 256
/* The directory, the runs and the operations; three columns for each kind; the raw bits. */
#define PACKED_MAX_SECTIONS (4 + 3 * PACKED_MAX_KINDS)

enum packed_column {
	PACKED_TIMES,
	PACKED_HITS,
	PACKED_CHANGES,
	PACKED_COLUMNS,
};

/* How a word of a body follows from the same word of the one before. */
enum packed_change {
	PACKED_SAME,
	PACKED_STEP, /* plus a signed byte */
	PACKED_NEW,
};

struct packer;

struct packer *packer_create(struct error *err);
void packer_destroy(struct packer *p);
/* From now on @backlog gets what is packed, less the pages that the packer finds of no use to it.
 */
void packer_feed(struct packer *p, struct backlog *backlog);

/*
 * Packs @records, whose pages have @layout. The payload is the sections one after another; each
 * has statistics of its own. They last until the next call. Returns their number; 0 if the plain
 * encoding is as good; or -1.
 */
int packer_run(struct packer *p, struct bytes records, const struct record_layout *layout,
	       struct bytes ret[PACKED_MAX_SECTIONS], struct error *err);

/* Replaces the contents of @ret with the records. Returns 1, 0 if @payload is damaged, or -1. */
int packed_expand(struct bytes payload, struct buffer *ret, struct error *err);
/* The same, but much faster, since the bytes of the entries in ring pages are left unwritten. */
int packed_expand_outline(struct bytes payload, struct buffer *ret, struct error *err);
