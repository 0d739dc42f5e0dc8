/*
 * The recorder's end of a ring. The program can change that memory at any moment, so each entry is
 * copied out before it is looked at, and the reader keeps its own position.
 */
#pragma once

#include "format/base/bytes.h"
#include "record/hook/ring.h"

struct ring_reader {
	struct ring *ring;
	uint32_t tail;
	uint32_t head; /* as ring_reader_look() found it */
};

struct ring_item {
	struct ring_entry entry;
	char text[RING_MAX_TEXT];
};

enum ring_status {
	RING_TAKEN,
	RING_EMPTY,
	RING_UNFINISHED, /* a thread is still writing the next entry, or died while it did */
	RING_DAMAGED,	 /* nothing more can be read */
};

/* False unless @fd is a ring that cannot shrink or vanish under the mapping. */
bool ring_reader_init(struct ring_reader *reader, int fd);
void ring_reader_deinit(struct ring_reader *reader);
/* Only entries that were begun before the latest look are taken, which bounds the work. */
void ring_reader_look(struct ring_reader *reader);
enum ring_status ring_reader_take(struct ring_reader *reader, struct ring_item *ret);
/* Returns how many entries were lost since the last call, and the first one's time, or 0. */
uint32_t ring_reader_take_losses(struct ring_reader *reader, int64_t *ret_from_ns);
