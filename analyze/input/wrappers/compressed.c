/*
 * gzip and zstd, through zlib and libzstd. libarchive (3.6) would give wrong results for these two:
 *
 *  - It does not check a gzip file's CRC, so an altered trace would pass for a whole one.
 *  - It takes a log for zstd data, since a log's headers are skippable zstd frames.
 *  - It drops the last 64 or 128 KiB that it decoded from a file that is cut off.
 */
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "analyze/input/wrappers/decoder.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

static void refill(z_stream *z, struct decoder_source *source)
{
	if (z->avail_in)
		return;

	struct bytes chunk = decoder_read(source);

	z->next_in = (const Bytef *)chunk.data;
	z->avail_in = (uInt)chunk.size;
}

/* gzip streams may follow one another, and zeros may pad the last. */
static bool find_next_stream(z_stream *z, struct decoder_source *source)
{
	for (refill(z, source); z->avail_in && *z->next_in == 0; refill(z, source))
		z->next_in++, z->avail_in--;
	return z->avail_in && inflateReset(z) == Z_OK;
}

int unwrap_gzip(struct decoder_source *source, struct decoder_sink *sink, struct error *err)
{
	AUTO(inflateEnd) z_stream z = { 0 };
	char chunk[DECODER_CHUNK_SIZE];
	int status = inflateInit2(&z, GZIP_WINDOW_BITS);

	while (status == Z_OK || (status == Z_STREAM_END && find_next_stream(&z, source))) {
		refill(&z, source);
		z.next_out = (Bytef *)chunk;
		z.avail_out = sizeof(chunk);
		status = inflate(&z, Z_NO_FLUSH);
		if (sink->put(sink, (struct bytes){ chunk, sizeof(chunk) - z.avail_out }, err) < 0)
			return -1;
	}
	if (status == Z_MEM_ERROR)
		return error_no_memory(err);
	return status == Z_STREAM_END  ? DECODED_WHOLE
	       : status == Z_BUF_ERROR ? DECODED_CUT
				       : DECODED_ALTERED;
}

static void free_zstd(ZSTD_DCtx **context)
{
	ZSTD_freeDCtx(*context);
}

int unwrap_zstd(struct decoder_source *source, struct decoder_sink *sink, struct error *err)
{
	AUTO(free_zstd) ZSTD_DCtx *context = ZSTD_createDCtx();
	char chunk[DECODER_CHUNK_SIZE];
	ZSTD_inBuffer in = { 0 };

	if (!context)
		return error_no_memory(err);
	for (size_t frame_needs = 0;;) {
		ZSTD_outBuffer out = { chunk, sizeof(chunk), 0 };

		if (in.pos == in.size) {
			struct bytes next = decoder_read(source);

			in = (ZSTD_inBuffer){ next.data, next.size, 0 };
		}
		if (!in.size && !frame_needs)
			return DECODED_WHOLE;
		frame_needs = ZSTD_decompressStream(context, &out, &in);
		if (ZSTD_isError(frame_needs))
			return DECODED_ALTERED;
		if (frame_needs && !in.size && !out.pos)
			return DECODED_CUT;
		if (sink->put(sink, (struct bytes){ chunk, out.pos }, err) < 0)
			return -1;
	}
}
