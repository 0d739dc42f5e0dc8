/* Fenceline's own log as an input format. The reading is done by format/log/reader.c. */
#include "analyze/input/format.h"
#include "format/log/seek.h"

static bool begins_with_block(struct bytes head)
{
	struct block_header header;

	return head.size >= BLOCK_HEADER_SIZE &&
	       block_header_decode((const uint8_t *)head.data, &header);
}

static void *create(struct byte_source source, struct error *err)
{
	return log_reader_create(source, err);
}

static int next(void *reader, struct record *ret, struct error *err)
{
	return log_reader_next(reader, ret, err);
}

static void destroy(void *reader)
{
	log_reader_destroy(reader);
}

static struct run_id run_id(const void *reader)
{
	return log_reader_run_id(reader);
}

static struct log_piece piece(const void *reader)
{
	return log_reader_piece(reader);
}

static int skip(void *reader, struct byte_source again, int64_t from_ns, int64_t lead_ns,
		int64_t *ret_ns, struct error *err)
{
	struct log_skip found;

	if (log_find_skip(again, from_ns, lead_ns, &found, err) < 0)
		return -1;
	log_reader_skip(reader, found.sequence);
	*ret_ns = found.horizon_ns;
	return 0;
}

const struct input_format log_input = {
	.name = "a log",
	.has_checksums = true,
	.recognize = begins_with_block,
	.search = log_recognize,
	/* If the first header is damaged, the second lies within this many bytes. */
	.search_size = BLOCK_MAX_SIZE + 2 * BLOCK_HEADER_SIZE,
	.create_streaming = create,
	.next = next,
	.destroy = destroy,
	.run_id = run_id,
	.piece = piece,
	.skip = skip,
};
