/*
 * The file is a series of chunks, each a header and whole rows, plain or in zstd. A row is its
 * table, then each cell's kind and content. Only the process that wrote it reads it, so it is
 * trusted and in native byte order.
 */
#include "analyze/rows/spool.h"

#include <errno.h>
#include <zstd.h>

#include "analyze/base/temporary.h"
#include "format/base/file.h"

#define CHUNK_SIZE (256 * 1024)
/* Compressing costs a tenth of an export's time, so it waits until room begins to matter. */
#define PLAIN_SIZE (32 << 20)
#define COMPRESSION_LEVEL (-1)

struct chunk_header {
	size_t packed_size; /* 0 if the rows are stored as they are */
	size_t size;
};

static int pack_rows(struct spool *spool, struct bytes *ret, struct error *err)
{
	size_t bound = ZSTD_compressBound(spool->rows.size);
	char *packed = buffer_reserve(&spool->packed, bound);

	if (!packed)
		return error_no_memory(err);
	*ret = (struct bytes){ packed, ZSTD_compress(packed, bound, spool->rows.data,
						     spool->rows.size, COMPRESSION_LEVEL) };
	return ZSTD_isError(ret->size) ? error_no_memory(err) : 0;
}

static int write_chunk(struct spool *spool, struct error *err)
{
	struct bytes stored = buffer_bytes(&spool->rows);
	bool packs = spool->size >= PLAIN_SIZE;

	if (packs && pack_rows(spool, &stored, err) < 0)
		return -1;

	struct chunk_header header = { packs ? stored.size : 0, spool->rows.size };
	if (file_write_fully(spool->fd, &header, sizeof(header)) < 0 ||
	    file_write_fully(spool->fd, stored.data, stored.size) < 0)
		return temporary_cannot_write(errno, err);
	spool->size += (off_t)(sizeof(header) + stored.size);
	spool->rows_size += header.size;
	spool->rows.size = 0;
	return 0;
}

static int spool_put(struct row_sink *sink, enum table_id id, const struct value *cells,
		     struct error *err)
{
	struct spool *spool = (struct spool *)sink;
	size_t count = tables[id].column_count, size = 1 + count * (1 + sizeof(int64_t));

	for (size_t i = 0; i < count; i++)
		if (cells[i].kind == VALUE_TEXT)
			size += strlen(cells[i].text);

	char *at = buffer_reserve(&spool->rows, size);
	if (!at)
		return error_no_memory(err);
	*at++ = (char)id;
	for (size_t i = 0; i < count; i++) {
		*at++ = (char)cells[i].kind;
		if (cells[i].kind == VALUE_TEXT)
			at = stpcpy(at, cells[i].text) + 1;
		else if (cells[i].kind != VALUE_NULL)
			at = mempcpy(at, &cells[i].integer, sizeof(int64_t));
	}
	spool->rows.size = (size_t)(at - spool->rows.data);
	return id == TABLE_RUNS || spool->rows.size >= CHUNK_SIZE ? write_chunk(spool, err) : 0;
}

int spool_init(struct spool *spool, table_set wanted, struct error *err)
{
	int fd = file_create_temporary(err);

	if (fd < 0)
		return -1;
	*spool = (struct spool){ .sink = { wanted | TABLE_BIT(TABLE_RUNS), spool_put }, .fd = fd };
	return 0;
}

void spool_deinit(struct spool *spool)
{
	if (spool->sink.put)
		close(spool->fd);
	buffer_deinit(&spool->rows);
	buffer_deinit(&spool->packed);
}

static int read_exactly(const struct spool *spool, void *data, size_t size, struct error *err)
{
	ssize_t got = file_read_fully(spool->fd, data, size);

	if (got != (ssize_t)size)
		return error_errno(err, got < 0 ? errno : EIO, "cannot read a temporary file");
	return 0;
}

static int unpack_rows(struct spool *spool, struct chunk_header header, char *rows,
		       struct error *err)
{
	char *packed = buffer_reserve(&spool->packed, header.packed_size);

	if (!packed)
		return error_no_memory(err);
	if (read_exactly(spool, packed, header.packed_size, err) < 0)
		return -1;
	if (ZSTD_decompress(rows, header.size, packed, header.packed_size) != header.size)
		return error_set(err, "cannot decompress a temporary file");
	return 0;
}

static int read_chunk(struct spool *spool, struct progress *progress, struct bytes *ret,
		      struct error *err)
{
	struct chunk_header header;

	if (read_exactly(spool, &header, sizeof(header), err) < 0)
		return -1;

	char *rows = buffer_reserve(&spool->rows, header.size);
	if (!rows)
		return error_no_memory(err);
	if ((header.packed_size ? unpack_rows(spool, header, rows, err)
				: read_exactly(spool, rows, header.size, err)) < 0)
		return -1;
	if (progress) {
		progress->done_size += header.size;
		progress_update(progress);
	}
	*ret = (struct bytes){ rows, header.size };
	return 0;
}

/* Returns where the next row begins. */
static const char *decode_cells(const char *at, size_t count, struct value *ret)
{
	for (size_t i = 0; i < count; i++) {
		ret[i] = (struct value){ .kind = (enum value_kind)at[0] };
		at++;
		if (ret[i].kind == VALUE_TEXT) {
			ret[i].text = at;
			at += strlen(at) + 1;
		} else if (ret[i].kind != VALUE_NULL) {
			memcpy(&ret[i].integer, at, sizeof(int64_t));
			at += sizeof(int64_t);
		}
	}
	return at;
}

int spool_replay(struct spool *spool, off_t start, struct row_sink *sink, struct progress *progress,
		 struct error *err)
{
	size_t widest = 0;

	for (size_t id = 0; id < TABLE_COUNT; id++)
		widest = MAX(widest, tables[id].column_count);

	AUTO_FREE struct value *cells = allocate(widest, sizeof(*cells), err);
	if (!cells)
		return -1;
	if (lseek(spool->fd, start, SEEK_SET) < 0)
		return error_errno(err, errno, "cannot read a temporary file");
	for (enum table_id id = TABLE_COUNT; id != TABLE_RUNS;) {
		struct bytes rows;

		if (read_chunk(spool, progress, &rows, err) < 0)
			return -1;
		for (const char *at = rows.data, *end = at + rows.size; at < end;) {
			id = (enum table_id)at[0];
			at = decode_cells(at + 1, tables[id].column_count, cells);
			if (sink->wanted & TABLE_BIT(id) && sink->put(sink, id, cells, err) < 0)
				return -1;
		}
	}
	return 0;
}
