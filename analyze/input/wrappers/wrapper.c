/* The table of wrappers, and how each one begins. */
#include "analyze/input/wrappers/wrapper.h"

#include <zstd.h>

#include "format/base/units.h"
#include "format/log/block.h"

#define PZSTD_HEADER_SIZE 12
#define TAR_HEADER_SIZE 512
#define TAR_CHECKSUM_OFFSET 148
#define TAR_CHECKSUM_SIZE 8
#define TAR_MAGIC_OFFSET 257

/* @magic is a string literal, which may hold NULs. */
#define HAS_MAGIC(head, offset, magic)                  \
	((head).size >= (offset) + sizeof(magic) - 1 && \
	 memcmp((head).data + (offset), magic, sizeof(magic) - 1) == 0)

static bool is_gzip(struct bytes head)
{
	return HAS_MAGIC(head, 0, "\x1f\x8b\x08");
}

static bool is_zstd(struct bytes head)
{
	/* pzstd writes a skippable frame of four bytes before each real one. */
	size_t start = HAS_MAGIC(head, 0, "\x50\x2a\x4d\x18\x04") ? PZSTD_HEADER_SIZE : 0;
	struct block_header next;

	if (!HAS_MAGIC(head, start, "\x28\xb5\x2f\xfd"))
		return false;

	/* A log that lost its first header begins with a frame too, but a header follows that. */
	size_t size = ZSTD_findFrameCompressedSize(head.data, head.size);

	return ZSTD_isError(size) || head.size - size < BLOCK_HEADER_SIZE ||
	       !block_header_decode((const uint8_t *)head.data + size, &next);
}

static bool is_xz(struct bytes head)
{
	return HAS_MAGIC(head, 0, "\3757zXZ\0");
}

/* Text may begin with "BZh" too, so the magic of the first block is required as well. */
static bool is_bzip2(struct bytes head)
{
	return HAS_MAGIC(head, 0, "BZh") && HAS_MAGIC(head, 4, "1AY&SY");
}

static bool is_zip(struct bytes head)
{
	return HAS_MAGIC(head, 0, "PK\3\4") || HAS_MAGIC(head, 0, "PK\5\6");
}

/* The field is in octal, and counts as spaces in the sum of the header's bytes. */
static bool has_tar_checksum(struct bytes head)
{
	char field[TAR_CHECKSUM_SIZE + 1] = "";
	unsigned long sum = 0;

	if (head.size < TAR_HEADER_SIZE)
		return false;
	memcpy(field, head.data + TAR_CHECKSUM_OFFSET, TAR_CHECKSUM_SIZE);
	for (size_t i = 0; i < TAR_HEADER_SIZE; i++)
		sum += i - TAR_CHECKSUM_OFFSET < TAR_CHECKSUM_SIZE ? ' ' : (uint8_t)head.data[i];
	return sum == strtoul(field, NULL, 8) && memchr(head.data, 0, TAR_CHECKSUM_OFFSET);
}

/* The oldest tar format has no magic. A newer one has it even if its header is damaged. */
static bool is_tar(struct bytes head)
{
	return HAS_MAGIC(head, TAR_MAGIC_OFFSET, "ustar\0") ||
	       HAS_MAGIC(head, TAR_MAGIC_OFFSET, "ustar  \0") || has_tar_checksum(head);
}

#define REASONS(subject) "the " subject " is cut off", "the " subject " is damaged"

static const struct wrapper wrappers[] = {
	{ WRAPPER_COMPRESSION, is_gzip, unwrap_gzip, REASONS("gzip data") },
	{ WRAPPER_COMPRESSION, is_zstd, unwrap_zstd,
	  REASONS("zstd data") ", or needs 'zstd -d --long'" },
	{ WRAPPER_COMPRESSION, is_xz, unwrap_xz, REASONS("xz data") },
	{ WRAPPER_COMPRESSION, is_bzip2, unwrap_bzip2, REASONS("bzip2 data") },
	{ WRAPPER_ARCHIVE, is_zip, unwrap_zip, REASONS("zip archive") },
	{ WRAPPER_ARCHIVE, is_tar, unwrap_tar, REASONS("tar archive") },
	{ WRAPPER_ENCODING, utf16_recognize, unwrap_utf16, REASONS("UTF-16 text") },
};

const struct wrapper *wrapper_recognize(struct bytes head)
{
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++)
		if (wrappers[i].recognize(head))
			return &wrappers[i];
	return NULL;
}

struct wrapper_damage wrapper_damage_of(const struct wrapper *wrapper, enum decoded how)
{
	if (how == DECODED_WHOLE)
		return (struct wrapper_damage){ 0 };
	if (how == DECODED_CUT)
		return (struct wrapper_damage){ wrapper->cut_reason, false };
	return (struct wrapper_damage){ wrapper->altered_reason, true };
}

int wrapper_decode(const struct wrapper *wrapper, struct mapping file, struct decoder_sink *sink,
		   struct error *err)
{
	int how = wrapper->decode(&(struct decoder_source){ .mapping = file }, sink, err);

	if (how < 0 || wrapper->kind == WRAPPER_ARCHIVE)
		return how;
	return sink->finish(sink, NULL, (enum decoded)how, err) < 0 ? -1 : DECODED_WHOLE;
}

struct memory_sink {
	struct decoder_sink sink;
	const struct wrapper *wrapper;
	struct buffer *content;
	size_t max_size;
	bool finished;
};

static int put_in_memory(struct decoder_sink *sink, struct bytes data, struct error *err)
{
	struct memory_sink *m = (struct memory_sink *)sink;

	if (m->finished)
		return error_set(err, "it holds several files; unpack it, and name one");
	if (data.size > m->max_size - m->content->size)
		return error_set(err,
				 "it unpacks to more than the limit of %s; is it the right file?",
				 units_size(m->max_size).text);
	buffer_append(m->content, data.data, data.size);
	return buffer_check(m->content, err);
}

static int finish_in_memory(struct decoder_sink *sink, const char *name, enum decoded how,
			    struct error *err)
{
	struct memory_sink *m = (struct memory_sink *)sink;

	(void)name;
	m->finished = true;
	if (how != DECODED_WHOLE)
		return error_set(err, "%s; save it again",
				 wrapper_damage_of(m->wrapper, how).reason);
	return 0;
}

int wrapper_load(const struct wrapper *wrapper, struct bytes file, size_t max_size,
		 struct buffer *ret, struct error *err)
{
	struct memory_sink m = {
		{ put_in_memory, finish_in_memory }, wrapper, ret, max_size, false
	};

	ret->size = 0;

	int how = wrapper_decode(wrapper, (struct mapping){ .file = file }, &m.sink, err);

	return how < 0 ? -1 : finish_in_memory(&m.sink, NULL, (enum decoded)how, err);
}
