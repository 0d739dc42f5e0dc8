/*
 * A zip archive is its members, each behind a local header, and then a directory of them. The
 * directory is the authority. Without it, the local headers are walked, which saves what a download
 * that was cut off still holds; zip libraries refuse such a file.
 */
#include "analyze/input/zip.h"

#include "format/base/cursor.h"

#define LOCAL_MAGIC "PK\x03\x04"
#define DESCRIPTOR_MAGIC "PK\x07\x08"
#define ENTRY_MAGIC "PK\x01\x02"
#define END_MAGIC "PK\x05\x06"
#define END64_MAGIC "PK\x06\x06"
#define LOCATOR_MAGIC "PK\x06\x07"
#define MAGIC_SIZE 4
#define LOCAL_SIZE 30
#define DESCRIPTOR_SIZE 16
#define ENTRY_SIZE 46
#define END_SIZE 22
#define END64_SIZE 56
#define LOCATOR_SIZE 20
#define ZIP64_TAG 1
#define FLAG_ENCRYPTED 1
#define FLAG_DESCRIPTOR 8 /* the checksum and sizes follow the data */
#define MAX_MEMBERS 10000

/* What a local header and a directory entry share. */
struct header {
	uint64_t flags, method, crc, stored_size, size, name_size, extra_size;
	uint64_t offset; /* of the local header */
	struct bytes name;
};

static uint64_t number_at(struct bytes file, uint64_t at, size_t size)
{
	return load_uint(file.data + at, size, false);
}

static bool has_record(struct bytes file, uint64_t at, const char *magic, size_t size)
{
	return at <= file.size && size <= file.size - at &&
	       memcmp(file.data + at, magic, MAGIC_SIZE) == 0;
}

/* The extra field holds, in this order, each value that did not fit its 32 bits. */
static void apply_zip64(struct header *h, struct bytes extra)
{
	uint64_t *const values[] = { &h->size, &h->stored_size, &h->offset };
	struct cursor c = cursor_of(extra, false);
	uint64_t tag;
	uint64_t size;
	struct bytes body;

	while (cursor_uint(&c, 2, &tag) && cursor_uint(&c, 2, &size) &&
	       cursor_bytes(&c, size, &body)) {
		struct cursor wide = cursor_of(body, false);

		for (size_t i = 0; tag == ZIP64_TAG && i < ARRAY_SIZE(values); i++) {
			if (*values[i] == UINT32_MAX)
				cursor_uint(&wide, 8, values[i]);
		}
	}
}

/* Reads the header at @at, and moves that past its name and extra field. */
static bool read_header(struct bytes file, uint64_t *at, bool is_entry, struct header *ret)
{
	size_t size = is_entry ? ENTRY_SIZE : LOCAL_SIZE;
	uint64_t shared = *at + (is_entry ? 8 : 6);

	if (!has_record(file, *at, is_entry ? ENTRY_MAGIC : LOCAL_MAGIC, size))
		return false;
	*ret = (struct header){
		.flags = number_at(file, shared, 2),
		.method = number_at(file, shared + 2, 2),
		.crc = number_at(file, shared + 8, 4),
		.stored_size = number_at(file, shared + 12, 4),
		.size = number_at(file, shared + 16, 4),
		.name_size = number_at(file, shared + 20, 2),
		.extra_size = number_at(file, shared + 22, 2),
		.offset = is_entry ? number_at(file, *at + 42, 4) : 0,
	};

	uint64_t comment_size = is_entry ? number_at(file, *at + 32, 2) : 0;
	struct cursor c = cursor_of(file, false);
	struct bytes extra;

	c.at += *at + size;
	if (!cursor_bytes(&c, ret->name_size, &ret->name) ||
	    !cursor_bytes(&c, ret->extra_size, &extra))
		return false;
	apply_zip64(ret, extra);
	*at += size + ret->name_size + ret->extra_size + comment_size;
	return true;
}

static bool is_clutter(struct bytes path)
{
	if (path.size && path.data[path.size - 1] == '/')
		return true;
	while (path.size) {
		struct bytes part = bytes_split(&path, '/');

		if (bytes_is(part, "__MACOSX") || bytes_is(part, ".DS_Store") ||
		    bytes_is(part, "Thumbs.db") || bytes_consume(&part, "._"))
			return true;
	}
	return false;
}

static int add_member(struct zip *zip, struct bytes file, uint64_t data_at, const struct header *h,
		      struct error *err)
{
	if (is_clutter(h->name))
		return 0;
	if (zip->members.count == MAX_MEMBERS)
		return error_set(err,
				 "the zip archive has over %d files; unpack the recording first",
				 MAX_MEMBERS);

	struct zip_member *member = ARRAY_PUSH(&zip->members, err);
	size_t size = (size_t)MIN(h->stored_size, file.size - data_at);

	if (!member)
		return -1;
	*member = (struct zip_member){
		.name = h->name,
		.data = { file.data + data_at, size },
		.method = h->method,
		.crc = size < h->stored_size ? UNKNOWN : (int64_t)h->crc,
		.encrypted = h->flags & FLAG_ENCRYPTED,
		.cut_off = size < h->stored_size,
	};
	return 0;
}

/* Only a comment may follow the end record, which tells it from that of an archive within. */
static bool find_directory(struct bytes file, uint64_t *ret_at, uint64_t *ret_count)
{
	for (size_t comment = 0; comment <= UINT16_MAX && comment + END_SIZE <= file.size;
	     comment++) {
		uint64_t end = file.size - END_SIZE - comment;

		if (!has_record(file, end, END_MAGIC, END_SIZE) ||
		    number_at(file, end + 20, 2) != comment)
			continue;
		*ret_count = number_at(file, end + 10, 2);
		*ret_at = number_at(file, end + 16, 4);
		if (!has_record(file, end - LOCATOR_SIZE, LOCATOR_MAGIC, LOCATOR_SIZE))
			return true;
		end = number_at(file, end - LOCATOR_SIZE + 8, 8);
		if (!has_record(file, end, END64_MAGIC, END64_SIZE))
			return false;
		*ret_count = number_at(file, end + 32, 8);
		*ret_at = number_at(file, end + 48, 8);
		return true;
	}
	return false;
}

/* Returns 1, 0 if the directory is missing or damaged, or -1. */
static int read_directory(struct zip *zip, struct bytes file, struct error *err)
{
	uint64_t at;
	uint64_t count;

	if (!find_directory(file, &at, &count))
		return 0;
	for (; count; count--) {
		struct header entry;
		struct header local;

		if (!read_header(file, &at, true, &entry) ||
		    !read_header(file, &entry.offset, false, &local))
			return 0;
		if (add_member(zip, file, entry.offset, &entry, err) < 0)
			return -1;
	}
	return 1;
}

static uint64_t find_magic(struct bytes file, uint64_t from, const char *magic)
{
	const char *found = memmem(file.data + from, file.size - (size_t)from, magic, MAGIC_SIZE);

	return found ? (uint64_t)(found - file.data) : file.size;
}

/* The member's own descriptor is the one whose size is its distance from the data. */
static void apply_descriptor(struct header *h, struct bytes file, uint64_t data_at)
{
	h->stored_size = UINT64_MAX;
	for (uint64_t at = data_at;; at++) {
		at = find_magic(file, at, DESCRIPTOR_MAGIC);
		if (!has_record(file, at, DESCRIPTOR_MAGIC, DESCRIPTOR_SIZE))
			return;
		if (number_at(file, at + 8, 4) == (uint32_t)(at - data_at)) {
			h->crc = number_at(file, at + 4, 4);
			h->stored_size = at - data_at;
			return;
		}
	}
}

static int walk_members(struct zip *zip, struct bytes file, struct error *err)
{
	struct header local;

	for (uint64_t at = 0; read_header(file, &at, false, &local);) {
		if (local.flags & FLAG_DESCRIPTOR)
			apply_descriptor(&local, file, at);
		if (add_member(zip, file, at, &local, err) < 0)
			return -1;
		at = find_magic(file, at + MIN(local.stored_size, file.size - at), LOCAL_MAGIC);
	}
	return 0;
}

bool zip_recognize(struct bytes head)
{
	return bytes_consume(&head, LOCAL_MAGIC) || bytes_consume(&head, END_MAGIC);
}

int zip_init(struct zip *zip, struct bytes file, struct error *err)
{
	*zip = (struct zip){ 0 };

	int found = read_directory(zip, file, err);

	if (found)
		return found < 0 ? -1 : 0;
	zip->members.count = 0;
	zip->directory_lost = true;
	return walk_members(zip, file, err);
}

void zip_deinit(struct zip *zip)
{
	free(zip->members.items);
}
