/* Writes small trace.dat files in memory. It shares no code with the reader. */
#include "tests/unit/support/tracedat_builder.h"

#include <zlib.h>
#include <zstd.h>

#include "format/base/cursor.h"

struct writer {
	struct dat_spec *spec;
	struct buffer *out;
	bool compressed;
};

/* Returns where the value went. */
static size_t put(struct writer *w, size_t size, uint64_t value)
{
	char bytes[8];

	store_uint(bytes, size, w->spec->big_endian, value);
	buffer_append(w->out, bytes, size);
	return w->out->size - size;
}

static void patch(struct writer *w, size_t at, size_t size, uint64_t value)
{
	store_uint(w->out->data + at, size, w->spec->big_endian, value);
}

static void put_string(struct writer *w, const char *text)
{
	buffer_append(w->out, text, strlen(text) + 1);
}

/* Fills in the size at @at with the number of bytes written after it. */
static void close_sized(struct writer *w, size_t at, size_t width)
{
	patch(w, at, width, w->out->size - at - width);
}

static void put_text(struct writer *w, const char *text)
{
	put(w, 8, strlen(text));
	buffer_printf(w->out, "%s", text);
}

/* Replaces everything from @start on with a compressed chunk. */
static void compress_from(struct writer *w, size_t start)
{
	unsigned char packed[2048];
	uLongf packed_size = sizeof(packed);
	size_t size = w->out->size - start;

	if (!w->compressed)
		return;
	if (strcmp(w->spec->compression, "zlib") == 0)
		compress(packed, &packed_size, (Bytef *)w->out->data + start, size);
	else
		packed_size = ZSTD_compress(packed, packed_size, w->out->data + start, size, 1);
	w->out->size = start;
	put(w, 4, packed_size);
	put(w, 4, size);
	buffer_append(w->out, packed, packed_size);
}

static void put_header_info(struct writer *w)
{
	size_t word = w->spec->long_size;

	put_string(w, "header_page");

	size_t size = put(w, 8, 0);

	buffer_printf(w->out,
		      "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
		      "\tfield: local_t commit;\toffset:8;\tsize:%zu;\tsigned:1;\n"
		      "\tfield: char data;\toffset:%zu;\tsize:%zu;\tsigned:1;\n",
		      word, 8 + word, DAT_PAGE_SIZE - 8 - word);
	close_sized(w, size, 8);
	put_string(w, "header_event");
	put_text(w, "");
}

static void put_systems(struct writer *w)
{
	put(w, 4, 1);
	put_string(w, "test");
	put(w, 4, 2);
	put_text(w, "name: unused\nID: 301\nformat:\n\nprint fmt: \"\"\n");
	put_text(w, "name: tick\nID: 300\nformat:\n\nprint fmt: \"\"\n");
}

static void put_cmdlines(struct writer *w)
{
	put_text(w, "7 a b\n9 main\n");
}

static void put_page(struct writer *w, const struct dat_ring *ring, unsigned index)
{
	int64_t lost = index == ring->marked_page ? ring->lost : 0;
	uint64_t marks = (lost ? 1U << 31 : 0) | (lost > 0 ? 1U << 30 : 0);
	size_t start = put(w, 8, ring->first + (uint64_t)index * DAT_EVENTS_PER_PAGE * DAT_STEP);

	put(w, w->spec->long_size, marks | (uint64_t)DAT_EVENTS_PER_PAGE * 12);
	for (unsigned i = 0; i < DAT_EVENTS_PER_PAGE; i++) {
		uint32_t delta = i ? DAT_STEP : 0;

		put(w, 4, w->spec->big_endian ? 2U << 27 | delta : delta << 5 | 2);
		put(w, 2, DAT_EVENT_ID);
		put(w, 2, 0);
		put(w, 4, 7);
	}
	if (lost > 0)
		put(w, w->spec->long_size, (uint64_t)lost);
	while (w->out->size < start + DAT_PAGE_SIZE)
		put(w, 1, 0);
	compress_from(w, start);
}

/* Returns the size that the table of CPUs gives. */
static size_t put_ring(struct writer *w, int instance, int cpu)
{
	const struct dat_ring *ring = &w->spec->rings[instance][cpu];

	w->spec->ring_offset[instance][cpu] = w->out->size;
	if (w->compressed)
		put(w, 4, ring->pages);

	size_t start = w->out->size;

	for (unsigned i = 0; i < ring->pages; i++)
		put_page(w, ring, i);
	return w->out->size - start;
}

static void put_option(struct writer *w, uint16_t id, struct bytes data)
{
	put(w, 2, id);
	put(w, 4, data.size);
	buffer_append(w->out, data.data, data.size);
}

static void put_own_options(struct writer *w)
{
	for (size_t i = 0; i < ARRAY_SIZE(w->spec->options) && w->spec->options[i].id; i++)
		put_option(w, w->spec->options[i].id, w->spec->options[i].data);
}

static void put_v6_flyrecord(struct writer *w, int instance)
{
	put_string(w, "flyrecord");

	size_t table = w->out->size;

	for (int i = 0; i < 4; i++)
		put(w, 8, 0);

	size_t size = put(w, 8, 0);

	buffer_printf(w->out, "other [%s] another\n", w->spec->clock);
	close_sized(w, size, 8);
	for (int cpu = 0; cpu < 2; cpu++, table += 16) {
		patch(w, table, 8, w->out->size);
		patch(w, table + 8, 8, put_ring(w, instance, cpu));
	}
}

static void put_v6(struct writer *w)
{
	put_header_info(w);
	put(w, 4, 0); /* ftrace's own events */
	put_systems(w);
	put(w, 4, 0); /* kallsyms */
	put(w, 4, 0); /* printk formats */
	put_cmdlines(w);
	put(w, 4, 2);
	put_string(w, "options  ");
	put_option(w, 3, (struct bytes){ "12345678gpu", 12 });

	size_t instance_offset = w->out->size - 12;

	put_option(w, 4, bytes_of(""));
	put_own_options(w);
	put(w, 2, 0);
	put_v6_flyrecord(w, 0);
	patch(w, instance_offset, 8, w->out->size);
	put_v6_flyrecord(w, 1);
}

/* Returns the section's offset. Its size is 8 bytes further on. */
static size_t open_section(struct writer *w, uint16_t id, bool compressed)
{
	size_t start = put(w, 2, id);

	put(w, 2, compressed);
	put(w, 4, 0);
	put(w, 8, 0);
	return start;
}

static size_t put_section(struct writer *w, uint16_t id, void (*put_content)(struct writer *))
{
	size_t start = open_section(w, id, w->compressed);

	put_content(w);
	compress_from(w, start + 16);
	close_sized(w, start + 8, 8);
	return start;
}

/* Returns where the value went. */
static size_t put_offset_option(struct writer *w, uint16_t id, uint64_t offset)
{
	put(w, 2, id);
	put(w, 4, 8);
	return put(w, 8, offset);
}

/* An instance's pages and then its list of options, linked from @link. Returns the next link. */
static size_t put_v7_instance(struct writer *w, int instance, size_t link)
{
	size_t pages = open_section(w, 3, w->compressed);
	size_t sizes[2];

	for (int cpu = 0; cpu < 2; cpu++)
		sizes[cpu] = put_ring(w, instance, cpu);
	close_sized(w, pages + 8, 8);

	size_t options = open_section(w, 0, false);

	patch(w, link, 8, options);
	put(w, 2, 3);

	size_t size = put(w, 4, 0);

	put(w, 8, pages);
	put_string(w, instance ? "gpu" : "");
	put_string(w, w->spec->clock);
	put(w, 4, DAT_PAGE_SIZE);
	put(w, 4, 2);
	for (unsigned cpu = 0; cpu < 2; cpu++) {
		put(w, 4, cpu);
		put(w, 8, w->spec->ring_offset[instance][cpu]);
		put(w, 8, sizes[cpu]);
	}
	close_sized(w, size, 4);
	link = put_offset_option(w, 0, 0);
	close_sized(w, options + 8, 8);
	return link;
}

static void put_v7(struct writer *w)
{
	w->compressed = strcmp(w->spec->compression, "none") != 0;
	put_string(w, w->spec->compression);
	put_string(w, "1");

	size_t link = put(w, 8, 0);
	size_t header_info = put_section(w, 16, put_header_info);
	size_t systems = put_section(w, 18, put_systems);
	size_t cmdlines = put_section(w, 21, put_cmdlines);
	size_t options = open_section(w, 0, false);

	patch(w, link, 8, options);
	put_offset_option(w, 16, header_info);
	put_offset_option(w, 18, systems);
	put_offset_option(w, 21, cmdlines);
	put_own_options(w);
	link = put_offset_option(w, 0, 0);
	close_sized(w, options + 8, 8);
	put_v7_instance(w, 1, put_v7_instance(w, 0, link));
}

void dat_build(struct dat_spec *spec, struct buffer *ret)
{
	struct writer w = { .spec = spec, .out = ret };

	ret->size = 0;
	buffer_printf(ret, "\027\010\104tracing%d", spec->version);
	put(&w, 1, 0);
	put(&w, 1, spec->big_endian);
	put(&w, 1, spec->long_size);
	put(&w, 4, DAT_PAGE_SIZE);
	if (spec->version == 6)
		put_v6(&w);
	else
		put_v7(&w);
}
