/*
 * The metadata of version 7, whose parts are sections, found through a chain of option lists. See
 * trace-cmd.dat.v7(5).
 */
#include "analyze/input/tracedat/metadata.h"
#include "analyze/input/tracedat/parser.h"
#include "analyze/input/tracedat/unpack.h"

#define MAX_SECTIONS_MIB 256
#define SECTION_COMPRESSED 1

/* Leaves @ret at the section's size. */
static bool find_section(const struct tracedat_header *h, uint64_t offset, uint64_t id,
			 struct cursor *ret, bool *ret_compressed)
{
	uint64_t found, flags, description;

	if (!cursor_at(h, offset, ret) || !cursor_uint(ret, 2, &found) || found != id ||
	    !cursor_uint(ret, 2, &flags) || !cursor_uint(ret, 4, &description))
		return false;
	*ret_compressed = flags & SECTION_COMPRESSED;
	return true;
}

/* Returns 1 with the section's content, 0 if it is cut off or damaged, or -1. */
static int open_section(struct parser *p, uint64_t offset, uint64_t id, struct cursor *ret)
{
	struct tracedat_chunk chunk;
	struct bytes content;
	bool compressed;

	if (!find_section(p->h, offset, id, ret, &compressed) || !read_sized(ret, 8, &content))
		return 0;
	*ret = cursor_of(content, p->h->big_endian);
	if (!compressed)
		return 1;

	struct buffer *plain = ARRAY_PUSH(&p->h->sections, p->err);

	if (!plain)
		return -1;
	if (!tracedat_chunk_read(ret, &chunk) ||
	    !tracedat_chunk_unpack(&chunk, p->h->compression, NULL, plain))
		return buffer_check(plain, p->err);
	p->unpacked_size += plain->size;
	if (p->unpacked_size > (uint64_t)MAX_SECTIONS_MIB << 20)
		return error_set(
			p->err,
			"its headers unpack to more than the limit of %d MiB; if you trust it, rewrite it with trace-cmd convert --compression none",
			MAX_SECTIONS_MIB);
	*ret = cursor_of(buffer_bytes(plain), p->h->big_endian);
	return 1;
}

static int read_table(struct parser *p, uint64_t offset, uint64_t id, struct bytes *ret)
{
	struct cursor c;
	int status = offset ? open_section(p, offset, id, &c) : 0;

	if (status > 0)
		read_sized(&c, 4, ret);
	return status;
}

int tracedat_read_symbols(struct tracedat_header *h, struct error *err)
{
	struct parser p = { .h = h, .err = err };

	if (read_table(&p, h->kallsyms_offset, OPTION_KALLSYMS, &h->kallsyms) < 0 ||
	    read_table(&p, h->printk_formats_offset, OPTION_PRINTK, &h->printk_formats) < 0)
		return -1;
	return 0;
}

static int parse_v7_section(struct parser *p, uint64_t id, struct bytes data)
{
	struct cursor c = cursor_of(data, p->h->big_endian);
	uint64_t offset;

	if (!cursor_uint(&c, 8, &offset))
		return tracedat_broken(p, "options");
	if (p->sections_seen & 1U << id)
		return 0;
	p->sections_seen |= 1U << id;

	int status = open_section(p, offset, id, &c);

	if (status <= 0)
		return status < 0 ? -1 : tracedat_broken(p, "header sections");
	switch (id) {
	case OPTION_HEADER_INFO:
		return tracedat_parse_header_info(p, &c);
	case OPTION_FTRACE_EVENTS:
		return tracedat_parse_system(p, &c, bytes_of("ftrace"));
	case OPTION_EVENT_FORMATS:
		return tracedat_parse_systems(p, &c);
	default:
		return read_sized(&c, 8, &p->h->cmdlines) ? 0 : tracedat_broken(p, "thread names");
	}
}

static int parse_v7_instance(struct parser *p, struct bytes data)
{
	struct cursor c = cursor_of(data, p->h->big_endian);
	struct tracedat_ring ring = { 0 };
	struct cursor section;
	uint64_t offset, count;
	bool compressed;

	if (!cursor_uint(&c, 8, &offset) || !cursor_string(&c, &ring.instance) ||
	    !cursor_string(&c, &ring.clock) || !tracedat_read_page_size(&c, &ring.page_size) ||
	    !cursor_uint(&c, 4, &count))
		return tracedat_broken(p, "table of CPUs");
	if (!find_section(p->h, offset, OPTION_BUFFER, &section, &compressed)) {
		p->h->index_incomplete = true;
		return 0;
	}
	ring.clock = tracedat_selected_clock(ring.clock);
	ring.compression = compressed ? p->h->compression : TRACEDAT_PLAIN;
	return tracedat_parse_rings(p, &c, count, ring);
}

static int parse_v7_option(struct parser *p, uint64_t id, struct bytes data)
{
	struct cursor c = cursor_of(data, p->h->big_endian);

	switch (id) {
	case OPTION_KALLSYMS:
		cursor_uint(&c, 8, &p->h->kallsyms_offset);
		return 0;
	case OPTION_PRINTK:
		cursor_uint(&c, 8, &p->h->printk_formats_offset);
		return 0;
	case OPTION_HEADER_INFO:
	case OPTION_FTRACE_EVENTS:
	case OPTION_EVENT_FORMATS:
	case OPTION_CMDLINES:
		return parse_v7_section(p, id, data);
	case OPTION_BUFFER:
		return parse_v7_instance(p, data);
	case OPTION_BUFFER_TEXT:
		return tracedat_refuse_latency_trace(p);
	default:
		return tracedat_parse_option(p, id, data);
	}
}

/* Gives the offset of the next list, or 0. */
static int parse_v7_options(struct parser *p, struct cursor *c, uint64_t *ret_next)
{
	struct bytes data;
	uint64_t id;

	while (cursor_uint(c, 2, &id) && read_sized(c, 4, &data)) {
		if (id == OPTION_DONE && data.size >= 8) {
			*ret_next = load_uint(data.data, 8, c->big_endian);
			return 0;
		}
		if (parse_v7_option(p, id, data) < 0)
			return -1;
	}
	return tracedat_broken(p, "options");
}

int tracedat_parse_v7(struct parser *p, struct cursor *c)
{
	struct bytes method, version;
	uint64_t offset;

	if (!cursor_string(c, &method) || !cursor_string(c, &version) ||
	    !cursor_uint(c, 8, &offset))
		return tracedat_broken(p, "header");
	if (bytes_is(method, "zstd"))
		p->h->compression = TRACEDAT_ZSTD;
	else if (bytes_is(method, "zlib"))
		p->h->compression = TRACEDAT_ZLIB;
	else if (!bytes_is(method, "none"))
		return error_set(p->err,
				 "this trace.dat has the unknown compression \"%.*s\"; "
				 "rewrite it with trace-cmd convert --compression zstd",
				 (int)MIN(method.size, 16), method.data);

	/* Lists are appended to the file, so one that points backwards is damaged. */
	for (uint64_t previous = 0; offset;) {
		int status = offset > previous ? open_section(p, offset, OPTION_DONE, c) : 0;

		if (status == 0) {
			p->h->index_incomplete = true;
			break;
		}
		previous = offset;
		if (status < 0 || parse_v7_options(p, c, &offset) < 0)
			return -1;
	}
	if (p->instance_count == 0 || p->h->layout.long_size == 0)
		return tracedat_broken(p, "index, which version 7 keeps at the end");
	return 0;
}
