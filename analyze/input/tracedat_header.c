/*
 * Parses the metadata of a trace.dat, as in trace-cmd.dat.v6(5) and trace-cmd.dat.v7(5). Version
 * 6 has its parts in a fixed order. Version 7 has the same parts as sections, found through a
 * chain of option lists.
 *
 * libtracecmd is not used: it crashes on cut-off files, passes over damaged pages in silence, and
 * cannot open the captures made for gpuvis, which use option 8 for a table of thread groups.
 */
#include "analyze/input/tracedat_header.h"

#include <errno.h>

#include "analyze/input/tracedat_clock.h"
#include "analyze/input/tracedat_unpack.h"
#include "format/page.h"
#include "format/units.h"

#define MAGIC "\027\010\104tracing"
#define MIN_PAGE_SIZE 64
#define MAX_SECTIONS_MIB 256
#define MAX_PAGE_SIZE (4 << 20)
#define SECTION_COMPRESSED 1

/* A section has the id of the option that points to it. */
enum option_id {
	OPTION_DONE = 0,
	OPTION_DATE = 1,
	OPTION_CPUSTAT = 2,
	OPTION_BUFFER = 3,
	OPTION_TRACECLOCK = 4,
	OPTION_UNAME = 5,
	OPTION_OFFSET = 7,
	OPTION_CPUCOUNT = 8,
	OPTION_TIME_SHIFT = 12,
	OPTION_TSC2NSEC = 14,
	OPTION_HEADER_INFO = 16,
	OPTION_FTRACE_EVENTS = 17,
	OPTION_EVENT_FORMATS = 18,
	OPTION_CMDLINES = 21,
	OPTION_BUFFER_TEXT = 22,
};

struct parser {
	struct tracedat_header *h;
	struct error *err;
	bool is_v7;
	uint64_t cpu_count;	     /* version 6 only */
	bool has_clock_option;	     /* in version 6, a clock then follows each table of CPUs */
	struct bytes stats_instance; /* whose statistics come next */
	uint64_t unpacked_size;	     /* of all sections */
	uint32_t instance_count;
	uint32_t sections_seen; /* a bit for each id */
};

static int broken(struct parser *p, const char *part)
{
	return error_set(p->err,
			 "this trace.dat is cut off or damaged in its %s, so no event can be read; "
			 "copy or record it again",
			 part);
}

static int refuse_latency_trace(struct parser *p)
{
	return error_set(p->err, "this trace.dat holds a latency tracer's text, not events; "
				 "record again without trace-cmd's -p option");
}

static bool cursor_at(const struct tracedat_header *h, uint64_t offset, struct cursor *ret)
{
	struct bytes skipped;

	*ret = cursor_of(h->file, h->big_endian);
	return cursor_bytes(ret, offset, &skipped);
}

/* Bytes that follow their own count, which is @width bytes wide. */
static bool read_sized(struct cursor *c, size_t width, struct bytes *ret)
{
	uint64_t size;

	return cursor_uint(c, width, &size) && cursor_bytes(c, size, ret);
}

/* Moves past the string @tag if it comes next. */
static bool read_tag(struct cursor *c, const char *tag)
{
	struct cursor ahead = *c;
	struct bytes found;

	if (!cursor_string(&ahead, &found) || !bytes_is(found, tag))
		return false;
	*c = ahead;
	return true;
}

static bool read_page_size(struct cursor *c, uint32_t *ret)
{
	uint64_t size;

	if (!cursor_uint(c, 4, &size) || size < MIN_PAGE_SIZE || size > MAX_PAGE_SIZE)
		return false;
	*ret = (uint32_t)size;
	return true;
}

static struct bytes option_text(struct bytes data)
{
	return bytes_trim(bytes_split(&data, '\0'));
}

/* "mono" from "local [mono] boot", or from "mono". */
static struct bytes selected_clock(struct bytes data)
{
	struct bytes text = option_text(data);
	struct bytes before = bytes_split(&text, '[');

	return text.size ? bytes_split(&text, ']') : before;
}

static int parse_header_info(struct parser *p, struct cursor *c)
{
	struct bytes page, event;

	if (!read_tag(c, "header_page") || !read_sized(c, 8, &page) ||
	    !read_tag(c, "header_event") || !read_sized(c, 8, &event) ||
	    page_parse_header(page, p->h->big_endian, &p->h->layout, p->err) < 0)
		return broken(p, "page layout");
	return 0;
}

static int parse_system(struct parser *p, struct cursor *c, struct bytes system)
{
	uint64_t count;

	if (!cursor_uint(c, 4, &count))
		return broken(p, "event formats");
	while (count--) {
		struct bytes text;

		if (!read_sized(c, 8, &text) || p->h->formats.count > UINT16_MAX)
			return broken(p, "event formats");

		struct record_format *format = ARRAY_PUSH(&p->h->formats, p->err);

		if (!format)
			return -1;
		*format = (struct record_format){ system, text };
	}
	return 0;
}

static int parse_systems(struct parser *p, struct cursor *c)
{
	uint64_t count;

	if (!cursor_uint(c, 4, &count))
		return broken(p, "event formats");
	while (count--) {
		struct bytes system;

		if (!cursor_string(c, &system))
			return broken(p, "event formats");
		if (parse_system(p, c, system) < 0)
			return -1;
	}
	return 0;
}

static int64_t stats_value(struct bytes text, const char *label)
{
	while (text.size) {
		struct bytes line = bytes_split(&text, '\n');
		uint64_t value;

		if (bytes_consume(&line, label) && units_parse_u64(bytes_trim(line), &value) &&
		    value <= RECORD_MAX_NS)
			return (int64_t)value;
	}
	return UNKNOWN;
}

/* The top instance's statistics come first; "Buffer: NAME" introduces another's. */
static int parse_stats(struct parser *p, struct bytes text)
{
	if (bytes_consume(&text, "Buffer: "))
		p->stats_instance = bytes_split(&text, '\n');
	if (text.size == 0 || p->h->stats.count == RECORD_MAX_STREAMS)
		return 0;

	struct tracedat_stats *stats = ARRAY_PUSH(&p->h->stats, p->err);

	if (!stats)
		return -1;
	*stats = (struct tracedat_stats){
		.instance = p->stats_instance,
		.cpu = stats_value(text, "CPU:"),
		.entries = stats_value(text, "entries:"),
		.overrun = stats_value(text, "overrun:"),
		.dropped = stats_value(text, "dropped events:"),
		.read = stats_value(text, "read events:"),
	};
	return 0;
}

static int parse_time_offset(struct parser *p, struct bytes text, int64_t unit_ns)
{
	AUTO_FREE char *copy = bytes_copy(text);
	int64_t *total = &p->h->timing.offset_ns;
	int64_t offset_ns;
	char *end;

	if (!copy)
		return error_no_memory(p->err);
	errno = 0;

	long long value = strtoll(copy, &end, 0);

	if (errno || *end || __builtin_mul_overflow(value, unit_ns, &offset_ns) ||
	    __builtin_add_overflow(*total, offset_ns, total))
		return broken(p, "time offset");
	return 0;
}

static int parse_tsc2nsec(struct parser *p, struct bytes data)
{
	struct cursor c = cursor_of(data, p->h->big_endian);
	uint64_t multiplier, shift;

	if (!cursor_uint(&c, 4, &multiplier) || !cursor_uint(&c, 4, &shift) || shift > 32)
		return broken(p, "clock rate");
	p->h->timing.multiplier = (uint32_t)multiplier;
	p->h->timing.shift = (uint32_t)shift;
	return 0;
}

/* Reads @count places, each of which starts with a CPU number in version 7. */
static int parse_rings(struct parser *p, struct cursor *c, uint64_t count,
		       struct tracedat_ring ring)
{
	ring.instance_index = p->instance_count++;
	for (uint64_t i = 0; i < count; i++) {
		uint64_t cpu = i;

		if ((p->is_v7 && !cursor_uint(c, 4, &cpu)) || !cursor_uint(c, 8, &ring.offset) ||
		    !cursor_uint(c, 8, &ring.size))
			return broken(p, "table of CPUs");
		if (ring.size == 0)
			continue;
		if (p->h->rings.count == RECORD_MAX_STREAMS)
			return error_set(
				p->err,
				"it has more than the limit of %d CPU buffers; record fewer instances",
				RECORD_MAX_STREAMS);

		struct tracedat_ring *added = ARRAY_PUSH(&p->h->rings, p->err);

		if (!added)
			return -1;
		ring.cpu = (uint32_t)cpu;
		*added = ring;
	}
	return 0;
}

/* The options that both versions share, other than instances. */
static int parse_option(struct parser *p, uint64_t id, struct bytes data)
{
	switch (id) {
	case OPTION_DATE:
		return parse_time_offset(p, option_text(data), NS_PER_US);
	case OPTION_OFFSET:
		return parse_time_offset(p, option_text(data), 1);
	case OPTION_TSC2NSEC:
		return parse_tsc2nsec(p, data);
	case OPTION_CPUSTAT:
		return parse_stats(p, option_text(data));
	case OPTION_TRACECLOCK:
		p->has_clock_option = true;
		p->h->clock = selected_clock(data);
		return 0;
	case OPTION_UNAME:
		p->h->uname = option_text(data);
		return 0;
	case OPTION_CPUCOUNT:
		/* Four bytes are a count of CPUs, which the tables of CPUs make needless. */
		if (data.size != 4)
			p->h->thread_groups = option_text(data);
		return 0;
	case OPTION_TIME_SHIFT:
		p->h->is_guest = true;
		return 0;
	default:
		return 0;
	}
}

static int parse_v6_flyrecord(struct parser *p, struct cursor *c, struct bytes instance)
{
	struct tracedat_ring ring = { .instance = instance, .page_size = p->h->page_size };
	struct cursor after = *c;
	struct bytes table, clock;

	if (!cursor_bytes(&after, p->cpu_count * 16, &table))
		return broken(p, "table of CPUs");
	if (p->has_clock_option && read_sized(&after, 8, &clock))
		ring.clock = selected_clock(clock);
	return parse_rings(p, c, p->cpu_count, ring);
}

static int parse_v6_instance(struct parser *p, struct bytes data)
{
	struct cursor c = cursor_of(data, p->h->big_endian);
	struct bytes name;
	uint64_t offset;

	if (!cursor_uint(&c, 8, &offset) || !cursor_string(&c, &name))
		return broken(p, "options");
	if (!cursor_at(p->h, offset, &c) || !read_tag(&c, "flyrecord") ||
	    cursor_left(&c) < p->cpu_count * 16) {
		p->h->index_incomplete = true;
		return 0;
	}
	return parse_v6_flyrecord(p, &c, name);
}

/* Handles the instances, or else all the other options, on which reading an instance depends. */
static int parse_v6_options(struct parser *p, struct cursor *c, bool instances)
{
	for (;;) {
		struct bytes data;
		uint64_t id;

		if (!cursor_uint(c, 2, &id))
			return broken(p, "options");
		if (id == OPTION_DONE)
			return 0;
		if (!read_sized(c, 4, &data))
			return broken(p, "options");
		if (!instances && parse_option(p, id, data) < 0)
			return -1;
		if (instances && id == OPTION_BUFFER && parse_v6_instance(p, data) < 0)
			return -1;
	}
}

static int parse_v6(struct parser *p, struct cursor *c)
{
	struct bytes kallsyms, printk;

	if (parse_header_info(p, c) < 0 || parse_system(p, c, bytes_of("ftrace")) < 0 ||
	    parse_systems(p, c) < 0)
		return -1;
	if (!read_sized(c, 4, &kallsyms) || !read_sized(c, 4, &printk) ||
	    !read_sized(c, 8, &p->h->cmdlines) || !cursor_uint(c, 4, &p->cpu_count))
		return broken(p, "symbols and thread names");

	bool has_options = read_tag(c, "options  ");
	struct cursor options = *c;

	if (has_options && parse_v6_options(p, c, false) < 0)
		return -1;
	if (read_tag(c, "latency  "))
		return refuse_latency_trace(p);
	if (!read_tag(c, "flyrecord"))
		return broken(p, "table of CPUs");
	if (parse_v6_flyrecord(p, c, bytes_of("")) < 0)
		return -1;
	return has_options ? parse_v6_options(p, &options, true) : 0;
}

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
		return error_set(p->err, "its headers unpack to more than the limit of %d MiB",
				 MAX_SECTIONS_MIB);
	*ret = cursor_of(buffer_bytes(plain), p->h->big_endian);
	return 1;
}

static int parse_v7_section(struct parser *p, uint64_t id, struct bytes data)
{
	struct cursor c = cursor_of(data, p->h->big_endian);
	uint64_t offset;

	if (!cursor_uint(&c, 8, &offset))
		return broken(p, "options");
	if (p->sections_seen & 1U << id)
		return 0;
	p->sections_seen |= 1U << id;

	int status = open_section(p, offset, id, &c);

	if (status <= 0)
		return status < 0 ? -1 : broken(p, "header sections");
	switch (id) {
	case OPTION_HEADER_INFO:
		return parse_header_info(p, &c);
	case OPTION_FTRACE_EVENTS:
		return parse_system(p, &c, bytes_of("ftrace"));
	case OPTION_EVENT_FORMATS:
		return parse_systems(p, &c);
	default:
		return read_sized(&c, 8, &p->h->cmdlines) ? 0 : broken(p, "thread names");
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
	    !cursor_string(&c, &ring.clock) || !read_page_size(&c, &ring.page_size) ||
	    !cursor_uint(&c, 4, &count))
		return broken(p, "table of CPUs");
	if (!find_section(p->h, offset, OPTION_BUFFER, &section, &compressed)) {
		p->h->index_incomplete = true;
		return 0;
	}
	ring.clock = selected_clock(ring.clock);
	ring.compression = compressed ? p->h->compression : TRACEDAT_PLAIN;
	return parse_rings(p, &c, count, ring);
}

static int parse_v7_option(struct parser *p, uint64_t id, struct bytes data)
{
	switch (id) {
	case OPTION_HEADER_INFO:
	case OPTION_FTRACE_EVENTS:
	case OPTION_EVENT_FORMATS:
	case OPTION_CMDLINES:
		return parse_v7_section(p, id, data);
	case OPTION_BUFFER:
		return parse_v7_instance(p, data);
	case OPTION_BUFFER_TEXT:
		return refuse_latency_trace(p);
	default:
		return parse_option(p, id, data);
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
	return broken(p, "options");
}

static int parse_v7(struct parser *p, struct cursor *c)
{
	struct bytes method, version;
	uint64_t offset;

	if (!cursor_string(c, &method) || !cursor_string(c, &version) ||
	    !cursor_uint(c, 8, &offset))
		return broken(p, "header");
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
		return broken(p, "index, which version 7 keeps at the end");
	return 0;
}

bool tracedat_recognize(struct bytes file)
{
	return bytes_consume(&file, MAGIC);
}

int tracedat_header_init(struct tracedat_header *h, struct bytes file, struct error *err)
{
	struct parser p = { .h = h, .err = err };
	uint64_t big_endian, user_long_size;
	struct bytes version;
	struct cursor c;

	*h = (struct tracedat_header){ .file = file };
	if (!tracedat_recognize(file) || !cursor_at(h, strlen(MAGIC), &c) ||
	    !cursor_string(&c, &version) || !cursor_uint(&c, 1, &big_endian) || big_endian > 1 ||
	    !cursor_uint(&c, 1, &user_long_size))
		return broken(&p, "header");
	p.is_v7 = bytes_is(version, "7");
	if (!p.is_v7 && !bytes_is(version, "6"))
		return error_set(err,
				 "this trace.dat is of version %.*s, not 6 or 7; "
				 "rewrite it with trace-cmd convert --file-version 7",
				 (int)MIN(version.size, 16), version.data);
	c.big_endian = h->big_endian = big_endian;
	if (!read_page_size(&c, &h->page_size))
		return broken(&p, "header");
	if ((p.is_v7 ? parse_v7(&p, &c) : parse_v6(&p, &c)) < 0)
		return -1;
	return tracedat_clock_check(h, err);
}

void tracedat_header_deinit(struct tracedat_header *h)
{
	for (size_t i = 0; i < h->sections.count; i++)
		buffer_deinit(&h->sections.items[i]);
	free(h->sections.items);
	free(h->formats.items);
	free(h->rings.items);
	free(h->stats.items);
}

const struct tracedat_stats *tracedat_header_stats(const struct tracedat_header *h,
						   const struct tracedat_ring *ring)
{
	for (size_t i = 0; i < h->stats.count; i++) {
		const struct tracedat_stats *stats = &h->stats.items[i];

		if (stats->cpu == ring->cpu && bytes_equal(stats->instance, ring->instance))
			return stats;
	}
	return NULL;
}
