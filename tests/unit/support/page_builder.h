/* Builds ftrace ring pages as a kernel of either byte order and word size would. */
#pragma once

#include "format/log/record.h"

#define PAGE_BUILDER_SIZE 4096

struct page_builder {
	struct record_layout layout;
	int64_t ts_ns; /* of the latest entry */
	size_t size;
	char data[PAGE_BUILDER_SIZE];
};

struct record_layout page_builder_layout(bool big_endian, uint32_t long_size);
void page_builder_init(struct page_builder *b, struct record_layout layout, int64_t ts_ns);

/* Each returns false, adding nothing, when the page is full. Times must not go back. */

/* Pads @payload to whole words, and puts a time extend first if one is needed. */
bool page_builder_event(struct page_builder *b, int64_t ts_ns, struct bytes payload);
/* An absolute time stamp. */
bool page_builder_stamp(struct page_builder *b, int64_t ts_ns);
/* A discarded event of @size bytes in all (8 or more, in whole words); @delta_ns is not 0. */
bool page_builder_discard(struct page_builder *b, uint32_t delta_ns, uint32_t size);

/*
 * Returns the used part of the page; b->data is all of it. @lost is how many events were lost
 * before it: 0, a count or UNKNOWN.
 */
struct bytes page_builder_finish(struct page_builder *b, int64_t lost);
