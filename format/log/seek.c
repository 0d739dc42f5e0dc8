/*
 * The last block whose horizon lies before the window says how far back the things reach that were
 * under way there. Whatever else is under way at the window's start began in that block or later.
 * A log whose headers do not say, such as one of release 0.1.0, is read from its start.
 */
#include "format/log/seek.h"

#include "format/log/scanner.h"

int log_find_skip(struct byte_source source, int64_t from_ns, int64_t lead_ns, struct log_skip *ret,
		  struct error *err)
{
	AUTO(block_scanner_deinit) struct block_scanner scanner = { 0 };
	ARRAY(struct log_skip) passed = { 0 };
	struct scanned_block block;
	struct bytes frame;
	int64_t needed_ns = 0;
	int status = block_scanner_init(&scanner, source, err) < 0 ? -1 : 1;

	scanner.wants_only_headers = true;
	while (status > 0 && (status = block_scanner_next(&scanner, &block, &frame, err)) > 0 &&
	       block.header.horizon_ns < from_ns) {
		const struct block_header *h = &block.header;

		if (h->kind != BLOCK_DATA)
			continue;

		struct log_skip *skip = ARRAY_PUSH(&passed, err);

		if (skip)
			*skip = (struct log_skip){ h->sequence, h->horizon_ns };
		status = skip ? 1 : -1;
		needed_ns = block_needed_ns(h);
	}
	*ret = (struct log_skip){ 0 };
	for (size_t i = 0; status >= 0 && i < passed.count; i++)
		if (passed.items[i].horizon_ns < needed_ns - lead_ns)
			*ret = passed.items[i];
	free(passed.items);
	return status < 0 ? -1 : 0;
}
