/* Writes the packed encoding. Its buffers are kept from block to block. */
#include "format/ftrace/page.h"
#include "format/log/packed.h"

/* Fewer entries than this do not pay for the directory. */
#define MIN_ENTRIES 32
#define BODY_HASH_BITS 11
#define KIND_HASH_BITS 10
#define SPLIT_BITS 3 /* at most 3, to fit the key */
#define GOLDEN UINT32_C(0x9e3779b1)

struct kind {
	uint32_t key;
	uint32_t number;
	uint32_t type;
	uint32_t size;
	uint32_t bodies; /* new ones so far */
	const uint8_t *previous;
	struct buffer columns[PACKED_COLUMNS];
	uint32_t slots[PACKED_SLOTS];		   /* offsets in the records */
	uint8_t slot_by_hash[1 << BODY_HASH_BITS]; /* a guess, which may be stale */
};

/* Where the next operation and raw bits go. Room for them is made a page at a time. */
struct tails {
	uint8_t *operation;
	uint8_t *bits;
	uint64_t waiting_bits;
	unsigned waiting_count;
};

struct packer {
	struct backlog *backlog; /* may be NULL */
	const uint8_t *records;
	const uint8_t *copied_to; /* everything before it is in the runs, or has an operation */
	size_t run_start;	  /* how many operations came before the open run */
	bool big_endian;

	struct buffer directory, runs, operations, bits;
	uint64_t waiting_bits;
	unsigned waiting_count;

	size_t kind_count, watched_count;
	uint8_t watched[PACKED_MAX_KINDS];	   /* the kinds that matter to the backlog */
	uint8_t kind_by_hash[1 << KIND_HASH_BITS]; /* a guess, too */
	struct kind kinds[PACKED_MAX_KINDS];
};

struct packer *packer_create(struct error *err)
{
	return allocate(1, sizeof(struct packer), err);
}

void packer_destroy(struct packer *p)
{
	if (!p)
		return;
	/* Kinds are used from the first on. Looking at the rest would only page them in. */
	for (size_t i = 0; i < PACKED_MAX_KINDS && p->kinds[i].size; i++)
		for (enum packed_column column = 0; column < PACKED_COLUMNS; column++)
			buffer_deinit(&p->kinds[i].columns[column]);
	buffer_deinit(&p->directory);
	buffer_deinit(&p->runs);
	buffer_deinit(&p->operations);
	buffer_deinit(&p->bits);
	free(p);
}

void packer_feed(struct packer *p, struct backlog *backlog)
{
	p->backlog = backlog;
}

static inline uint8_t *room(struct buffer *b, size_t size)
{
	return (uint8_t *)(b->capacity - b->size > size ? b->data + b->size
							: buffer_reserve(b, size));
}

static inline void put_byte(struct buffer *b, size_t byte)
{
	uint8_t *to = room(b, 1);

	if (to) {
		*to = (uint8_t)byte;
		b->size++;
	}
}

/* NULL if there are too many. */
static struct kind *search_kind(struct packer *p, uint32_t key, uint32_t type, uint32_t size)
{
	for (size_t i = 0; i < p->kind_count; i++)
		if (p->kinds[i].key == key)
			return &p->kinds[i];
	if (p->kind_count == PACKED_MAX_KINDS)
		return NULL;

	struct kind *kind = &p->kinds[p->kind_count];
	const char id[] = { (char)(key >> 16), (char)(key >> 24) };

	if (p->backlog && backlog_watches(p->backlog, (struct bytes){ id, 2 }))
		p->watched[p->watched_count++] = (uint8_t)p->kind_count;
	kind->number = (uint32_t)p->kind_count++;
	kind->key = key;
	kind->type = type;
	kind->size = size;
	kind->bodies = 0;
	kind->previous = NULL;
	for (enum packed_column column = 0; column < PACKED_COLUMNS; column++)
		kind->columns[column].size = 0;
	return kind;
}

static inline struct kind *find_kind(struct packer *p, uint32_t key, uint32_t type, uint32_t size)
{
	uint8_t *guess = &p->kind_by_hash[key * GOLDEN >> (32 - KIND_HASH_BITS)];

	if (*guess < p->kind_count && p->kinds[*guess].key == key)
		return &p->kinds[*guess];

	struct kind *kind = search_kind(p, key, type, size);
	if (kind)
		*guess = (uint8_t)kind->number;
	return kind;
}

/*
 * A kind that has outgrown its slots is split by the payload's second word, the thread. That gives
 * it more slots, and neighbours that are more alike.
 */
static inline struct kind *choose_kind(struct packer *p, struct bytes payload, uint32_t type,
				       uint32_t size)
{
	uint32_t key = (uint32_t)load_uint(payload.data, 2, false) << 16 | size | !type;
	struct kind *kind = find_kind(p, key, type, size);

	if (!kind || kind->bodies < PACKED_SLOTS || payload.size < 8)
		return kind;

	uint32_t part =
		(uint32_t)load_uint(payload.data + 4, 4, false) * GOLDEN >> (32 - SPLIT_BITS);
	struct kind *split = find_kind(p, key | part << 13 | 2, type, size);
	return split ? split : kind;
}

static inline void put_time(struct tails *tails, struct kind *kind, uint32_t delta)
{
	unsigned count = 29 - (unsigned)__builtin_clz(delta | 4);
	uint64_t raw = delta & ((UINT32_C(1) << count) - 1);
	uint64_t bits = tails->waiting_bits | raw << tails->waiting_count;

	put_byte(&kind->columns[PACKED_TIMES], (count << 2) + (delta >> count));
	count += tails->waiting_count;
	store_uint(tails->bits, 8, false, bits);
	tails->bits += count / 8;
	tails->waiting_bits = bits >> (count & ~7U);
	tails->waiting_count = count % 8;
}

static inline size_t hash_body(const uint8_t *body, size_t size)
{
	uint64_t hash = load_uint(body + size - 4, 4, false);
	size_t at = 0;

	for (; at + 16 <= size; at += 16)
		hash = (hash << 11 | hash >> 53) + load_uint(body + at, 8, false) +
		       load_uint(body + at + 8, 8, false) * GOLDEN;
	if (size & 8)
		hash = (hash << 11 | hash >> 53) + load_uint(body + at, 8, false);
	return (size_t)((hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15) >>
			(64 - BODY_HASH_BITS));
}

static void put_changes(struct kind *kind, const uint8_t *body)
{
	static const uint8_t zeros[PACKED_MAX_BODY];
	const uint8_t *previous = kind->previous ? kind->previous : zeros;
	struct buffer *column = &kind->columns[PACKED_CHANGES];
	size_t words = kind->size / 4, code_bytes = (words + 3) / 4;
	uint8_t *codes = room(column, code_bytes + kind->size);

	if (!codes)
		return;

	uint8_t *to = codes + code_bytes;
	unsigned four = 0;
	for (size_t i = 0; i < words; i++) {
		uint32_t word = (uint32_t)load_uint(body + 4 * i, 4, false);
		uint32_t step = word - (uint32_t)load_uint(previous + 4 * i, 4, false);
		unsigned is_new = step + 128 > 255, code = (step != 0) + is_new;

		/* Without branches, which no predictor could learn. */
		store_uint(to, 4, false, is_new ? word : step);
		to += code * code;
		four = (i % 4 ? four : 0) | code << i % 4 * 2;
		codes[i / 4] = (uint8_t)four;
	}
	column->size += (size_t)(to - codes);
}

/* Returns whether it was a hit. */
static inline bool put_body(const struct packer *p, struct kind *kind, const uint8_t *body)
{
	uint8_t *slot = &kind->slot_by_hash[hash_body(body, kind->size)];
	bool hit = *slot < kind->bodies &&
		   memcmp(p->records + kind->slots[*slot], body, kind->size) == 0;

	if (hit) {
		put_byte(&kind->columns[PACKED_HITS], *slot);
	} else {
		*slot = (uint8_t)(kind->bodies++ % PACKED_SLOTS);
		kind->slots[*slot] = (uint32_t)(body - p->records);
		put_changes(kind, body);
	}
	kind->previous = body;
	return hit;
}

/* Ends the open run after @operations in all, and begins one with the bytes up to @end. */
static void copy_up_to(struct packer *p, size_t operations, const uint8_t *end)
{
	if (p->copied_to != p->records)
		buffer_append_varint(&p->runs, operations - p->run_start);
	buffer_append_varint(&p->runs, (size_t)(end - p->copied_to));
	buffer_append(&p->runs, p->copied_to, (size_t)(end - p->copied_to));
	p->copied_to = end;
	p->run_start = operations;
}

/* Changes whenever an entry that the backlog watches is packed. */
static size_t watched_progress(const struct packer *p)
{
	size_t size = 0;

	for (size_t i = 0; i < p->watched_count; i++)
		size += p->kinds[p->watched[i]].columns[PACKED_TIMES].size;
	return size;
}

/* Returns whether the page may matter to the backlog. */
static bool pack_page(struct packer *p, const struct record_layout *layout, struct bytes page)
{
	/* An entry with a payload has 8 bytes or more, and under 4 of them become raw bits. */
	struct tails tails = { room(&p->operations, page.size / 8),
			       room(&p->bits, page.size / 2 + 8), p->waiting_bits,
			       p->waiting_count };
	const uint8_t *operations = (const uint8_t *)p->operations.data;
	struct page_walker start;
	struct bytes payload;

	if (!tails.operation || !tails.bits || !page_walker_init(&start, layout, page))
		return false;

	size_t progress = watched_progress(p);
	bool is_notable = start.lost;

	/* A copy whose address stays here need not be reloaded after each byte that is stored. */
	struct page_walker walker = start;
	while (page_walker_next(&walker, &payload) > 0) {
		const uint8_t *body = walker.entry + 4;
		size_t size = (size_t)(walker.cursor.at - body);
		struct page_head head = page_head_load(walker.entry, walker.cursor.big_endian);

		if (payload.size < 4 || size > PACKED_MAX_BODY) {
			is_notable = true;
			continue;
		}

		struct kind *kind = choose_kind(p, payload, head.type, (uint32_t)size);
		if (!kind) {
			is_notable = true;
			continue;
		}
		if (walker.entry != p->copied_to)
			copy_up_to(p, (size_t)(tails.operation - operations), walker.entry);
		put_time(&tails, kind, head.delta);
		*tails.operation++ = (uint8_t)(kind->number << 1 | put_body(p, kind, body));
		p->copied_to = walker.cursor.at;
	}
	p->operations.size = (size_t)(tails.operation - operations);
	p->bits.size = (size_t)(tails.bits - (const uint8_t *)p->bits.data);
	p->waiting_bits = tails.waiting_bits;
	p->waiting_count = tails.waiting_count;
	return is_notable || watched_progress(p) != progress;
}

static void write_directory(struct packer *p, size_t plain_size)
{
	const uint64_t numbers[] = { plain_size, p->big_endian, p->runs.size, p->operations.size,
				     p->kind_count };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		buffer_append_varint(&p->directory, numbers[i]);
	for (const struct kind *kind = p->kinds; kind < p->kinds + p->kind_count; kind++) {
		buffer_append_varint(&p->directory, kind->type);
		buffer_append_varint(&p->directory, kind->size / 4);
		for (enum packed_column column = 0; column < PACKED_COLUMNS; column++)
			buffer_append_varint(&p->directory, kind->columns[column].size);
	}
}

static int list_sections(struct packer *p, size_t plain_size, struct bytes *ret, struct error *err)
{
	const struct buffer *sections[PACKED_MAX_SECTIONS] = { &p->directory, &p->runs,
							       &p->operations };
	size_t size = 0;
	int count = 3;

	for (enum packed_column column = 0; column < PACKED_COLUMNS; column++)
		for (size_t i = 0; i < p->kind_count; i++)
			sections[count++] = &p->kinds[i].columns[column];
	sections[count++] = &p->bits;
	for (int i = 0; i < count; i++) {
		if (buffer_check(sections[i], err) < 0)
			return -1;
		ret[i] = buffer_bytes(sections[i]);
		size += ret[i].size;
	}
	return size < plain_size ? count : 0;
}

int packer_run(struct packer *p, struct bytes records, const struct record_layout *layout,
	       struct bytes ret[PACKED_MAX_SECTIONS], struct error *err)
{
	struct cursor c = cursor_of(records, false);

	p->records = p->copied_to = c.at;
	p->big_endian = layout->big_endian;
	p->directory.size = p->runs.size = p->operations.size = p->bits.size = 0;
	p->waiting_bits = p->waiting_count = 0;
	p->kind_count = p->watched_count = 0;
	while (cursor_left(&c)) {
		struct record record;
		enum record_status status = record_decode(&c, &record);

		if (status == RECORD_MALFORMED)
			break;
		if (status != RECORD_DECODED ||
		    (record.type == RECORD_PAGE && !pack_page(p, layout, record.trace.data)))
			continue;
		if (p->backlog && backlog_keep_up(p->backlog, &record, err) < 0)
			return -1;
	}
	if (buffer_check(&p->operations, err) < 0 || buffer_check(&p->bits, err) < 0)
		return -1;
	if (p->operations.size < MIN_ENTRIES)
		return 0;
	copy_up_to(p, p->operations.size, c.end);
	buffer_append_varint(&p->runs, 0);
	put_byte(&p->bits, (size_t)p->waiting_bits);
	write_directory(p, records.size);
	return list_sections(p, records.size, ret, err);
}
