/* Decompresses the sections and chunks of a trace.dat. */
#include "analyze/input/tracedat/unpack.h"

#include <zlib.h>

/* The formats of every event in a kernel take a few MiB, and a chunk is some ten pages. */
#define MAX_CHUNK_SIZE (64 << 20)

bool tracedat_chunk_read(struct cursor *c, struct tracedat_chunk *ret)
{
	uint64_t packed_size;

	return cursor_uint(c, 4, &packed_size) && cursor_uint(c, 4, &ret->size) &&
	       cursor_bytes(c, packed_size, &ret->packed);
}

bool tracedat_chunk_unpack(const struct tracedat_chunk *chunk, enum tracedat_compression method,
			   ZSTD_DCtx *zstd, struct buffer *ret)
{
	ret->size = 0;
	if (method == TRACEDAT_PLAIN || chunk->size > MAX_CHUNK_SIZE)
		return false;

	struct bytes in = chunk->packed;
	size_t size = (size_t)chunk->size;
	char *out = buffer_reserve(ret, size + 1);

	if (!out)
		return false;
	if (method == TRACEDAT_ZLIB) {
		uLongf got = size;

		if (uncompress((Bytef *)out, &got, (const Bytef *)in.data, in.size) != Z_OK ||
		    got != size)
			return false;
	} else {
		size_t got = zstd ? ZSTD_decompressDCtx(zstd, out, size, in.data, in.size)
				  : ZSTD_decompress(out, size, in.data, in.size);

		if (got != size)
			return false;
	}
	ret->size = size;
	return true;
}
