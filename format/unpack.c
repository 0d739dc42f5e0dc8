/* Reads the packed encoding. Every length and index in it is a stranger's. */
#include "format/block.h"
#include "format/packed.h"
#include "format/page.h"

#define MAX_TIME_SYMBOL 103

struct kind {
	uint32_t type;
	uint32_t size;
	uint32_t bodies;
	const uint8_t *previous;
	struct cursor columns[PACKED_COLUMNS];
	const uint8_t *slots[PACKED_SLOTS];
};

struct unpacker {
	size_t plain_size;
	bool big_endian;
	struct cursor runs, operations, bits;
	uint64_t waiting_bits;
	unsigned waiting_count;
	size_t kind_count;
	struct kind kinds[PACKED_MAX_KINDS];
};

static bool take_section(struct cursor *c, uint64_t size, struct cursor *ret)
{
	struct bytes section;

	if (!cursor_bytes(c, size, &section))
		return false;
	*ret = cursor_of(section, false);
	return true;
}

static bool read_directory(struct unpacker *u, struct cursor c)
{
	uint64_t plain_size, big_endian, runs_size, operations_size, count;
	uint64_t sizes[PACKED_MAX_KINDS][PACKED_COLUMNS];

	if (!cursor_varint(&c, &plain_size) || !cursor_varint(&c, &big_endian) ||
	    !cursor_varint(&c, &runs_size) || !cursor_varint(&c, &operations_size) ||
	    !cursor_varint(&c, &count) || plain_size > BLOCK_MAX_SIZE || big_endian > 1 ||
	    count > PACKED_MAX_KINDS)
		return false;
	for (size_t i = 0; i < count; i++) {
		uint64_t type, words;

		if (!cursor_varint(&c, &type) || !cursor_varint(&c, &words) ||
		    type >> PAGE_TYPE_BITS || !words || words > PACKED_MAX_BODY / 4)
			return false;
		u->kinds[i].type = (uint32_t)type;
		u->kinds[i].size = (uint32_t)words * 4;
		u->kinds[i].bodies = 0;
		u->kinds[i].previous = NULL;
		for (enum packed_column column = 0; column < PACKED_COLUMNS; column++)
			if (!cursor_varint(&c, &sizes[i][column]))
				return false;
	}
	if (!take_section(&c, runs_size, &u->runs) ||
	    !take_section(&c, operations_size, &u->operations))
		return false;
	for (enum packed_column column = 0; column < PACKED_COLUMNS; column++)
		for (size_t i = 0; i < count; i++)
			if (!take_section(&c, sizes[i][column], &u->kinds[i].columns[column]))
				return false;
	u->plain_size = (size_t)plain_size;
	u->big_endian = big_endian;
	u->kind_count = (size_t)count;
	u->bits = c;
	u->waiting_bits = u->waiting_count = 0;
	return true;
}

static inline bool take_time(struct unpacker *u, struct kind *kind, uint32_t *ret)
{
	uint64_t symbol, more;

	if (!cursor_uint(&kind->columns[PACKED_TIMES], 1, &symbol) || symbol > MAX_TIME_SYMBOL)
		return false;

	unsigned count = (unsigned)MAX(symbol / 4, 1) - 1;
	while (u->waiting_count < count) {
		unsigned size = cursor_left(&u->bits) < 4 ? 1 : 4;

		if (!cursor_uint(&u->bits, size, &more))
			return false;
		u->waiting_bits |= more << u->waiting_count;
		u->waiting_count += 8 * size;
	}
	*ret = (uint32_t)((symbol - UINT64_C(4) * count) << count |
			  (u->waiting_bits & ((UINT64_C(1) << count) - 1)));
	u->waiting_bits >>= count;
	u->waiting_count -= count;
	return true;
}

static inline bool take_changes(struct kind *kind, uint8_t *body)
{
	struct cursor c = kind->columns[PACKED_CHANGES];
	size_t words = kind->size / 4;
	struct bytes codes;

	if (!cursor_bytes(&c, (words + 3) / 4, &codes))
		return false;
	if (kind->previous)
		memcpy(body, kind->previous, kind->size);
	else
		memset(body, 0, kind->size);
	for (size_t group = 0; group < codes.size; group++) {
		for (unsigned four = (uint8_t)codes.data[group]; four;) {
			unsigned shift = (unsigned)__builtin_ctz(four) & ~1U,
				 code = four >> shift & 3;
			size_t word = 4 * group + shift / 2;
			uint64_t value;

			four &= ~(3U << shift);
			if (word >= words)
				return false;
			if (code == PACKED_STEP && cursor_uint(&c, 1, &value))
				value = load_uint(body + 4 * word, 4, false) + (value ^ 128) - 128;
			else if (code != PACKED_NEW || !cursor_uint(&c, 4, &value))
				return false;
			store_uint(body + 4 * word, 4, false, value);
		}
	}
	kind->columns[PACKED_CHANGES] = c;
	kind->slots[kind->bodies++ % PACKED_SLOTS] = body;
	return true;
}

/* Returns where the entry ends, or NULL. */
static inline uint8_t *take_entry(struct unpacker *u, uint8_t *to, const uint8_t *end)
{
	uint64_t operation, slot;
	uint32_t delta;

	if (!cursor_uint(&u->operations, 1, &operation) || operation / 2 >= u->kind_count)
		return NULL;

	struct kind *kind = &u->kinds[operation / 2];
	uint8_t *body = to + 4;
	if ((size_t)(end - to) < 4 + kind->size || !take_time(u, kind, &delta))
		return NULL;
	page_head_store(to, u->big_endian, (struct page_head){ kind->type, delta });
	if (operation & 1) {
		if (!cursor_uint(&kind->columns[PACKED_HITS], 1, &slot) || slot >= kind->bodies)
			return NULL;
		memcpy(body, kind->slots[slot], kind->size);
	} else if (!take_changes(kind, body)) {
		return NULL;
	}
	kind->previous = body;
	return body + kind->size;
}

static bool take_runs(struct unpacker *u, uint8_t *to)
{
	const uint8_t *end = to + u->plain_size;

	while (cursor_left(&u->runs)) {
		uint64_t size, entries;
		struct bytes copied;

		if (!cursor_varint(&u->runs, &size) || size > (size_t)(end - to) ||
		    !cursor_bytes(&u->runs, size, &copied) || !cursor_varint(&u->runs, &entries))
			return false;
		for (to = mempcpy(to, copied.data, copied.size); entries; entries--) {
			to = take_entry(u, to, end);
			if (!to)
				return false;
		}
	}
	return to == end;
}

int packed_expand(struct bytes payload, struct buffer *ret, struct error *err)
{
	/* Not zeroed, since most of it is never used. */
	AUTO_FREE struct unpacker *u = malloc(sizeof(*u));

	ret->size = 0;
	if (!u)
		return error_no_memory(err);
	if (!read_directory(u, cursor_of(payload, false)))
		return 0;

	char *to = buffer_reserve(ret, u->plain_size + 1);
	if (!to)
		return error_no_memory(err);
	if (!take_runs(u, (uint8_t *)to))
		return 0;
	ret->size = u->plain_size;
	return 1;
}
