/*
 * Each wrapper is a decoder from memory to a sink. The sink is a temporary file, or a buffer that
 * takes just enough of an archive's member to recognise it. Damage ends the decoding, and is no
 * error: what came before it is kept.
 */
#include "analyze/input/unwrap.h"

#include <errno.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "analyze/base/temporary.h"
#include "analyze/input/zip.h"
#include "format/base/cursor.h"
#include "format/base/file.h"
#include "format/base/text.h"
#include "format/base/units.h"
#include "format/log/block.h"

#define MAX_LAYERS 5
/* Against bombs: no layer may outgrow both this multiple of the outermost and this size. */
#define MAX_RATIO 200
#define ALWAYS_ALLOWED_SIZE (UINT64_C(256) << 20)
#define CHUNK_SIZE (64 << 10)
/* More than one zstd block, which yields nothing until it is whole. */
#define PEEK_SIZE (256 << 10)
#define UTF16_SAMPLE_SIZE 512
#define MAX_NAMES_SHOWN 8
#define GZIP_MAGIC "\x1f\x8b\x08"
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"
#define PZSTD_MAGIC "\x50\x2a\x4d\x18\x04" /* a skippable frame of four bytes comes first */
#define PZSTD_HEADER_SIZE 12

struct sink {
	struct unwrapping *unwrapping;
	struct buffer *peek; /* if set, it stands in for the file */
	int fd;
	uint64_t size;
	uLong crc;
};

struct wrapper {
	bool (*recognize)(struct bytes head);
	int (*decode)(struct bytes file, struct sink *sink, struct error *err);
};

static const struct wrapper *find_wrapper(struct bytes head);

static bool sink_is_full(const struct sink *sink)
{
	return sink->peek && sink->size >= PEEK_SIZE;
}

static int sink_put(struct sink *sink, const void *data, size_t size, struct error *err)
{
	sink->size += size;
	if (sink->peek) {
		buffer_append(sink->peek, data, size);
		return buffer_check(sink->peek, err);
	}
	if (sink->size > sink->unwrapping->size_limit)
		return error_set(err,
				 "unpacks to more than %s, the limit for a file of its size; "
				 "if you trust it, unpack it first",
				 units_size(sink->unwrapping->size_limit).text);
	sink->crc = crc32(sink->crc, data, (uInt)size);
	if (file_write_fully(sink->fd, data, size) < 0)
		return temporary_cannot_write(errno, err);
	return 0;
}

static void note_cut(const struct sink *sink, const char *reason)
{
	if (!sink->unwrapping->damage)
		sink->unwrapping->damage = reason;
}

static void note_altered(const struct sink *sink, const char *reason)
{
	note_cut(sink, reason);
	sink->unwrapping->altered = true;
}

/* Consumes one stream from @in. @ret is Z_STREAM_END, Z_BUF_ERROR if it is cut off, or another. */
static int inflate_stream(struct bytes *in, int window_bits, struct sink *sink, int *ret,
			  struct error *err)
{
	z_stream z = { .next_in = (const Bytef *)in->data };
	Bytef chunk[CHUNK_SIZE];
	int result = 0;

	if (inflateInit2(&z, window_bits) != Z_OK)
		return error_no_memory(err);
	do {
		z.avail_in = (uInt)MIN(in->size, CHUNK_SIZE);
		z.next_out = chunk;
		z.avail_out = sizeof(chunk);
		*ret = inflate(&z, Z_NO_FLUSH);
		in->size -= (size_t)((const char *)z.next_in - in->data);
		in->data = (const char *)z.next_in;
		result = sink_put(sink, chunk, sizeof(chunk) - z.avail_out, err);
	} while (result == 0 && *ret == Z_OK && !sink_is_full(sink));
	inflateEnd(&z);
	return *ret == Z_MEM_ERROR ? error_no_memory(err) : result;
}

static bool is_gzip(struct bytes head)
{
	return bytes_consume(&head, GZIP_MAGIC);
}

static int decode_gzip(struct bytes file, struct sink *sink, struct error *err)
{
	int status = Z_STREAM_END;

	/* Streams may follow one another, and zeros may pad the last. */
	while (status == Z_STREAM_END && file.size && !sink_is_full(sink)) {
		if (file.data[0] == 0)
			bytes_split(&file, 0);
		else if (inflate_stream(&file, MAX_WBITS + 16, sink, &status, err) < 0)
			return -1;
	}
	if (status == Z_BUF_ERROR)
		note_cut(sink, "the gzip data is cut off");
	else if (status != Z_STREAM_END)
		note_altered(sink, "the gzip data is damaged");
	return 0;
}

static bool is_zstd(struct bytes head)
{
	struct bytes magic = head;
	struct block_header next;

	if (head.size > PZSTD_HEADER_SIZE && bytes_consume(&magic, PZSTD_MAGIC))
		magic = (struct bytes){ head.data + PZSTD_HEADER_SIZE,
					head.size - PZSTD_HEADER_SIZE };
	if (!bytes_consume(&magic, ZSTD_MAGIC))
		return false;

	/* A log that lost its first header begins with a frame too, but a header follows that. */
	size_t size = ZSTD_findFrameCompressedSize(head.data, head.size);

	return ZSTD_isError(size) || head.size - size < BLOCK_HEADER_SIZE ||
	       !block_header_decode((const uint8_t *)head.data + size, &next);
}

static int decode_zstd(struct bytes file, struct sink *sink, struct error *err)
{
	ZSTD_DCtx *context = ZSTD_createDCtx();
	ZSTD_inBuffer in = { file.data, file.size, 0 };
	char chunk[CHUNK_SIZE];
	size_t wanted = 1;
	int result = 0;

	if (!context)
		return error_no_memory(err);
	while (result == 0 && (wanted || in.pos < in.size) && !sink_is_full(sink)) {
		ZSTD_outBuffer out = { chunk, sizeof(chunk), 0 };

		wanted = ZSTD_decompressStream(context, &out, &in);
		if (ZSTD_isError(wanted)) {
			note_altered(sink, "the zstd data is damaged, or needs 'zstd -d --long'");
			break;
		}
		if (wanted && in.pos == in.size && out.pos == 0) {
			note_cut(sink, "the zstd data is cut off");
			break;
		}
		result = sink_put(sink, chunk, out.pos, err);
	}
	ZSTD_freeDCtx(context);
	return result;
}

/* Text has no NUL, and without a byte order mark it must be mostly ASCII to be told at all. */
static bool is_utf16_in(struct bytes head, bool big_endian)
{
	struct cursor c = cursor_of((struct bytes){ head.data, MIN(head.size, UTF16_SAMPLE_SIZE) },
				    big_endian);
	bool marked = false;
	size_t count = 0;
	size_t ascii = 0;

	for (uint64_t unit; cursor_uint(&c, 2, &unit); count++) {
		if (unit == 0)
			return false;
		marked |= count == 0 && unit == 0xfeff;
		ascii += unit < 0x7f && (unit >= ' ' || is_blank((char)unit));
	}
	return marked || ascii > count / 2;
}

static bool is_utf16(struct bytes head)
{
	return is_utf16_in(head, false) || is_utf16_in(head, true);
}

static uint64_t join_surrogates(struct cursor *c, uint64_t unit)
{
	struct cursor after = *c;
	uint64_t low;

	if (unit < 0xd800 || unit > 0xdfff)
		return unit;
	if (unit >= 0xdc00 || !cursor_uint(&after, 2, &low) || low < 0xdc00 || low > 0xdfff)
		return 0xfffd;
	*c = after;
	return 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
}

static size_t store_utf8(uint8_t *to, uint64_t code)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	size_t trailing = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	for (size_t i = trailing; i; i--, code >>= 6)
		to[i] = (uint8_t)(0x80 | (code & 0x3f));
	to[0] = (uint8_t)(leads[trailing] | code);
	return trailing + 1;
}

static int decode_utf16(struct bytes file, struct sink *sink, struct error *err)
{
	bool big_endian = !is_utf16_in(file, false);
	uint8_t chunk[CHUNK_SIZE];

	bytes_consume(&file, big_endian ? "\xfe\xff" : "\xff\xfe");
	if (file.size % 2)
		note_cut(sink, "the UTF-16 text is cut off");
	for (struct cursor c = cursor_of(file, big_endian);
	     cursor_left(&c) >= 2 && !sink_is_full(sink);) {
		size_t used = 0;

		for (uint64_t unit; used + 4 <= sizeof(chunk) && cursor_uint(&c, 2, &unit);)
			used += store_utf8(chunk + used, join_surrogates(&c, unit));
		if (sink_put(sink, chunk, used, err) < 0)
			return -1;
	}
	return 0;
}

static bool can_decode(const struct zip_member *member)
{
	return !member->encrypted &&
	       (member->method == ZIP_STORED || member->method == ZIP_DEFLATED);
}

static int decode_member(const struct zip_member *member, struct sink *sink, struct error *err)
{
	struct cursor c = cursor_of(member->data, false);
	struct bytes data = member->data;
	int status = Z_STREAM_END;

	if (member->method == ZIP_DEFLATED &&
	    inflate_stream(&data, -MAX_WBITS, sink, &status, err) < 0)
		return -1;
	while (member->method == ZIP_STORED && cursor_left(&c) && !sink_is_full(sink)) {
		cursor_bytes(&c, MIN(cursor_left(&c), CHUNK_SIZE), &data);
		if (sink_put(sink, data.data, data.size, err) < 0)
			return -1;
	}
	if (member->cut_off && status != Z_DATA_ERROR)
		note_cut(sink, "the zip archive is cut off");
	else if (status != Z_STREAM_END || member->crc != (int64_t)sink->crc)
		note_altered(sink, "the zip archive is damaged");
	return 0;
}

/* How likely a member is to be the recording. */
enum promise {
	PROMISE_NONE,
	PROMISE_ARCHIVE, /* its first bytes do not tell what it holds */
	PROMISE_INPUT,
};

/* Returns an enum promise, or -1. */
static int peek_at(const struct zip_member *member, const struct unwrapping *u, struct error *err)
{
	AUTO_BUFFER struct buffer head = { 0 };
	struct unwrapping trial = *u;

	if (!can_decode(member))
		return PROMISE_NONE;
	if (decode_member(member, &(struct sink){ &trial, .peek = &head }, err) < 0)
		return -1;
	for (; trial.layers < MAX_LAYERS && unwrap_recognize(buffer_bytes(&head)); trial.layers++) {
		AUTO_BUFFER struct buffer outer = head;
		struct bytes data = buffer_bytes(&outer);

		head = (struct buffer){ 0 };
		if (zip_recognize(data))
			return PROMISE_ARCHIVE;
		if (find_wrapper(data)->decode(data, &(struct sink){ &trial, .peek = &head }, err) <
		    0)
			return -1;
	}
	return head.size && u->is_input(buffer_bytes(&head)) ? PROMISE_INPUT : PROMISE_NONE;
}

/* The one member that promises most. */
static const struct zip_member *choose_member(const struct zip *zip, const struct unwrapping *u,
					      struct error *err)
{
	AUTO_BUFFER struct buffer names = { 0 };
	const struct zip_member *chosen = NULL;
	int best = PROMISE_NONE;
	size_t count = 0;

	for (size_t i = 0; i < zip->members.count; i++) {
		const struct zip_member *member = &zip->members.items[i];
		int promise = peek_at(member, u, err);

		if (promise < 0)
			return NULL;
		if (promise < best)
			continue;
		if (promise > best)
			names.size = count = 0;
		best = promise;
		chosen = member;
		if (++count <= MAX_NAMES_SHOWN) {
			buffer_printf(&names, "%s", count > 1 ? ", " : "");
			text_append_printable(&names, member->name);
		}
	}
	if (count == 1)
		return chosen;
	if (count == 0)
		error_format(err, 0, "the zip archive is %s; get another copy",
			     zip->directory_lost ? "cut off before its first file" : "empty");
	else
		error_format(err, 0, "the zip archive holds %s: %s%s; unpack it, and name one file",
			     best == PROMISE_NONE ? "no recording that can be read"
						  : "several candidates",
			     buffer_string(&names), count > MAX_NAMES_SHOWN ? " and more" : "");
	return NULL;
}

static int decode_zip(struct bytes file, struct sink *sink, struct error *err)
{
	AUTO(zip_deinit) struct zip zip = { 0 };

	if (zip_init(&zip, file, err) < 0)
		return -1;

	const struct zip_member *member = choose_member(&zip, sink->unwrapping, err);

	if (!member)
		return -1;
	if (!can_decode(member))
		return error_set(err, "the zip archive is %s; unpack it first",
				 member->encrypted
					 ? "encrypted"
					 : "compressed with something other than deflate");
	if (decode_member(member, sink, err) < 0)
		return -1;
	if (zip.directory_lost)
		note_cut(sink, "the zip archive's directory is cut off or damaged");
	return 0;
}

static const struct wrapper wrappers[] = {
	{ is_gzip, decode_gzip },
	{ is_zstd, decode_zstd },
	{ zip_recognize, decode_zip },
	{ is_utf16, decode_utf16 },
};

static const struct wrapper *find_wrapper(struct bytes head)
{
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++) {
		if (wrappers[i].recognize(head))
			return &wrappers[i];
	}
	return NULL;
}

bool unwrap_recognize(struct bytes head)
{
	return find_wrapper(head) != NULL;
}

int unwrap(struct unwrapping *u, struct bytes file, struct error *err)
{
	const struct wrapper *wrapper = find_wrapper(file);

	if (!wrapper)
		return error_set(
			err,
			"begins like an archive or UTF-16 text, but is neither; copy it again");
	if (u->layers == MAX_LAYERS)
		return error_set(err, "is wrapped more than %d times; unpack it first", MAX_LAYERS);
	if (u->layers++ == 0)
		u->size_limit = MAX(ALWAYS_ALLOWED_SIZE, (uint64_t)file.size * MAX_RATIO);

	AUTO_CLOSE int fd = file_create_temporary(err);

	if (fd < 0 || wrapper->decode(file, &(struct sink){ u, .fd = fd }, err) < 0)
		return -1;
	if (lseek(fd, 0, SEEK_SET) < 0)
		return error_errno(err, errno, "cannot rewind a temporary file");
	return take_fd(&fd);
}
