/* The metadata of a trace.dat, once metadata.c has read it. */
#include "analyze/input/tracedat/header.h"

void tracedat_header_deinit(struct tracedat_header *h)
{
	for (size_t i = 0; i < h->sections.count; i++)
		buffer_deinit(&h->sections.items[i]);
	free(h->sections.items);
	free(h->formats.items);
	free(h->rings.items);
	free(h->stats.items);
}

const struct tracedat_stats *tracedat_header_stats(const struct tracedat_header *h,
						   const struct tracedat_ring *ring)
{
	for (size_t i = 0; i < h->stats.count; i++) {
		const struct tracedat_stats *stats = &h->stats.items[i];

		if (stats->cpu == ring->cpu && bytes_equal(stats->instance, ring->instance))
			return stats;
	}
	return NULL;
}
