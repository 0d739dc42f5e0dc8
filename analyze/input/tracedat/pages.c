/*
 * A trace.dat has no checksums, so a page counts as damaged when its events cannot be walked or
 * its times do not fit between its neighbours'. The reader stays two pages ahead, so that of
 * two pages that disagree it can tell which is wrong.
 */
#include "analyze/input/tracedat/pages.h"

#include "format/ftrace/page.h"

#define CHUNK_COUNT_SIZE 4
/* Rings may claim the same bytes of the file, and a few bytes may unpack to a whole chunk. */
#define MAX_HELD_MIB 512
#define MAX_RATIO 1000
#define ALWAYS_ALLOWED_SIZE (UINT64_C(512) << 20)
#define PASSES 2

void tracedat_pages_init(struct tracedat_pages *p, struct tracedat_file *file,
			 const struct tracedat_ring *ring)
{
	struct bytes all = file->header.file;
	size_t offset = (size_t)MIN(ring->offset, all.size);
	size_t left = all.size - offset;
	struct bytes stored = { all.data + offset, (size_t)MIN(ring->size, left) };

	*p = (struct tracedat_pages){
		.file = file,
		.ring = ring,
		.cut_off = ring->size > left,
		.previous_ns = UNKNOWN,
	};
	if (ring->compression == TRACEDAT_PLAIN) {
		p->plain = cursor_of(stored, false);
		return;
	}
	/* The size that trace-cmd gives leaves out the count of chunks. */
	stored.size = MIN(stored.size + CHUNK_COUNT_SIZE, left);
	p->plain = cursor_of(bytes_of(""), false);
	p->stored = cursor_of(stored, file->header.big_endian);
	if (!cursor_uint(&p->stored, CHUNK_COUNT_SIZE, &p->chunks_left))
		p->cut_off = true;
}

void tracedat_pages_deinit(struct tracedat_pages *p)
{
	if (p->file)
		p->file->held_size -= p->held_size;
	buffer_deinit(&p->chunk);
	buffer_deinit(&p->page.data);
	buffer_deinit(&p->ahead[0].data);
	buffer_deinit(&p->ahead[1].data);
}

/* Notes that @size more bytes were read or unpacked, and what the ring now holds in memory. */
static int account(struct tracedat_pages *p, uint64_t size, struct error *err)
{
	struct tracedat_file *file = p->file;

	file->held_size -= p->held_size;
	p->held_size = p->chunk.capacity + p->page.data.capacity + p->ahead[0].data.capacity +
		       p->ahead[1].data.capacity;
	file->held_size += p->held_size;
	file->read_size += size;
	if (file->held_size > (size_t)MAX_HELD_MIB << 20)
		return error_set(
			err,
			"its CPU buffers need more than the limit of %d MiB at once; record fewer instances",
			MAX_HELD_MIB);
	if (file->read_size / PASSES >
	    MAX(ALWAYS_ALLOWED_SIZE, (uint64_t)file->header.file.size * MAX_RATIO))
		return error_set(
			err,
			"its pages come to more than the limit of %d times its size; rewrite it with trace-cmd convert --compression none",
			MAX_RATIO);
	return 0;
}

/* Makes p->plain hold something. Returns 1, 0 at the end, or -1. */
static int refill(struct tracedat_pages *p, bool *damaged, struct error *err)
{
	while (cursor_left(&p->plain) == 0) {
		struct tracedat_chunk chunk;

		if (p->chunks_left == 0) {
			*damaged |= cursor_left(&p->stored) > CHUNK_COUNT_SIZE;
			return 0;
		}
		if (!tracedat_chunk_read(&p->stored, &chunk)) {
			p->chunks_left = 0;
			*damaged = true;
			return 0;
		}
		p->chunks_left--;
		if (tracedat_chunk_unpack(&chunk, p->ring->compression, p->file->zstd, &p->chunk))
			p->plain = cursor_of(buffer_bytes(&p->chunk), false);
		else if (p->chunk.failed)
			return error_no_memory(err);
		else
			*damaged = true;
		if (account(p, MIN(chunk.size, p->chunk.capacity), err) < 0)
			return -1;
	}
	return 1;
}

/* Fills in @ret, unless the page says nothing. False at damage. */
static bool inspect(const struct tracedat_header *h, struct bytes raw, struct tracedat_page *ret)
{
	struct page_walker walker;
	struct bytes payload;
	int status;

	if (!page_walker_init(&walker, &h->layout, raw))
		return false;

	int64_t first = walker.ts_ns;
	int64_t last = walker.ts_ns;
	bool empty = true;

	while ((status = page_walker_next(&walker, &payload)) > 0) {
		if (empty)
			first = walker.ts_ns;
		else if (walker.ts_ns < last)
			return false;
		last = walker.ts_ns;
		empty = false;
	}
	if (status < 0)
		return false;
	/* The kernel stamps even an empty page; one without a time was overwritten with zeros. */
	if (empty && walker.lost == 0)
		return first != 0;

	ret->first_ns = tracedat_time(&h->timing, first);
	ret->last_ns = tracedat_time(&h->timing, last);
	ret->lost = walker.lost;
	if (ret->first_ns == UNKNOWN || ret->last_ns == UNKNOWN)
		return false;
	buffer_append(&ret->data, raw.data, walker.used_size);
	return true;
}

/* Moves the pages up, and loads the next that can be walked. At the end, they become empty. */
static int shift(struct tracedat_pages *p, struct error *err)
{
	struct tracedat_page spare = p->page;
	struct tracedat_page *page = &p->ahead[1];

	p->page = p->ahead[0];
	p->ahead[0] = p->ahead[1];
	*page = spare;
	page->data.size = 0;
	page->after_damage = false;
	while (page->data.size == 0) {
		int status = refill(p, &page->after_damage, err);
		struct bytes raw = { 0 };

		if (status <= 0)
			return status;
		cursor_bytes(&p->plain, MIN(p->ring->page_size, cursor_left(&p->plain)), &raw);
		if (!inspect(&p->file->header, raw, page))
			page->after_damage = true;
		if (page->data.failed)
			return error_no_memory(err);
		mapping_touch(&p->file->mapping, raw.size);
		if (account(p, p->ring->compression == TRACEDAT_PLAIN ? raw.size : 0, err) < 0)
			return -1;
	}
	return 0;
}

static bool is_in_order(const struct tracedat_pages *p)
{
	const struct tracedat_page *next = &p->ahead[0];
	const struct tracedat_page *third = &p->ahead[1];

	if (p->page.first_ns < p->previous_ns)
		return false;
	if (next->data.size == 0 || next->first_ns >= p->page.last_ns)
		return true;
	/* The next page is the wrong one if a neighbour sides with this one. */
	return next->first_ns < p->previous_ns ||
	       (third->data.size && third->first_ns >= p->page.last_ns);
}

int tracedat_pages_next(struct tracedat_pages *p, struct error *err)
{
	for (size_t i = 0; !p->primed && i < ARRAY_SIZE(p->ahead); i++) {
		if (shift(p, err) < 0)
			return -1;
	}
	p->primed = true;
	if (p->page.data.size)
		p->previous_ns = p->page.last_ns;

	for (bool damaged = false;; damaged = true) {
		if (shift(p, err) < 0)
			return -1;
		p->page.after_damage |= damaged;
		if (p->page.data.size == 0)
			return 0;
		if (is_in_order(p))
			return 1;
	}
}
