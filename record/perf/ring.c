/*
 * perf_event_open(2) describes the ring under "MMAP layout". The kernel advances data_head and we
 * advance data_tail. Both only grow, and are taken modulo the ring's size to find the data.
 */
#include "record/perf/ring.h"

#include <errno.h>
#include <sys/mman.h>

int perf_ring_init(struct perf_ring *ring, int fd, size_t size, const char *purpose,
		   struct error *err)
{
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	size_t mapped_size = page_size + MAX(size, page_size);
	/* A writable mapping tells the kernel not to overwrite records that have not been read. */
	void *page = mmap(NULL, mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	*ring = (struct perf_ring){ 0 };
	if (page == MAP_FAILED) {
		error_format(err, errno, "cannot map a buffer for %s", purpose);
		return error_remedy(err,
				    "raise ulimit -l or the sysctl kernel.perf_event_mlock_kb");
	}
	ring->page = page;
	ring->mapped_size = mapped_size;
	return 0;
}

void perf_ring_deinit(struct perf_ring *ring)
{
	if (ring->page)
		munmap(ring->page, ring->mapped_size);
	buffer_deinit(&ring->joined);
}

uint64_t perf_ring_begin(struct perf_ring *ring)
{
	ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	return ring->page->data_size - (ring->head - ring->tail);
}

/* Returns the @size bytes at @position in one piece, or NULL if memory runs out. */
static const char *view(struct perf_ring *ring, uint64_t position, size_t size)
{
	const char *data = (const char *)ring->page + ring->page->data_offset;
	size_t offset = (size_t)(position % ring->page->data_size);
	size_t before_end = (size_t)ring->page->data_size - offset;

	if (size <= before_end)
		return data + offset;
	ring->joined.size = 0;
	buffer_append(&ring->joined, data + offset, before_end);
	buffer_append(&ring->joined, data, size - before_end);
	return ring->joined.failed ? NULL : ring->joined.data;
}

int perf_ring_next(struct perf_ring *ring, struct perf_record *ret, struct error *err)
{
	struct perf_event_header header;

	if (ring->tail == ring->head)
		return 0;

	const char *bytes = view(ring, ring->tail, sizeof(header));

	if (!bytes)
		return error_no_memory(err);
	memcpy(&header, bytes, sizeof(header));
	/* The kernel writes no such record, and the next could not be found after one. */
	if (header.size < sizeof(header) || header.size > ring->head - ring->tail) {
		ring->tail = ring->head;
		return 0;
	}
	bytes = view(ring, ring->tail, header.size);
	if (!bytes)
		return error_no_memory(err);
	ring->tail += header.size;
	*ret = (struct perf_record){ header.type,
				     header.misc,
				     { bytes + sizeof(header), header.size - sizeof(header) } };
	return 1;
}

void perf_ring_end(struct perf_ring *ring)
{
	__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}

void perf_ring_put_back(struct perf_ring *ring, const struct perf_record *record)
{
	ring->tail -= sizeof(struct perf_event_header) + record->body.size;
}
