/* The parts of the metadata that versions 6 and 7 have in common. */
#include "analyze/input/tracedat/parser.h"

#include <errno.h>

#include "format/base/units.h"
#include "format/ftrace/page.h"

#define MIN_PAGE_SIZE 64
#define MAX_PAGE_SIZE (4 << 20)

int tracedat_broken(struct parser *p, const char *part)
{
	return error_set(p->err,
			 "this trace.dat is cut off or damaged in its %s, so no event can be read; "
			 "copy or record it again",
			 part);
}

int tracedat_refuse_latency_trace(struct parser *p)
{
	return error_set(p->err, "this trace.dat holds a latency tracer's text, not events; "
				 "record again without trace-cmd's -p option");
}

bool tracedat_read_tag(struct cursor *c, const char *tag)
{
	struct cursor ahead = *c;
	struct bytes found;

	if (!cursor_string(&ahead, &found) || !bytes_is(found, tag))
		return false;
	*c = ahead;
	return true;
}

bool tracedat_read_page_size(struct cursor *c, uint32_t *ret)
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

struct bytes tracedat_selected_clock(struct bytes data)
{
	struct bytes text = option_text(data);
	struct bytes before = bytes_split(&text, '[');

	return text.size ? bytes_split(&text, ']') : before;
}

int tracedat_parse_header_info(struct parser *p, struct cursor *c)
{
	struct bytes page, event;

	if (!tracedat_read_tag(c, "header_page") || !read_sized(c, 8, &page) ||
	    !tracedat_read_tag(c, "header_event") || !read_sized(c, 8, &event) ||
	    page_parse_header(page, p->h->big_endian, &p->h->layout, p->err) < 0)
		return tracedat_broken(p, "page layout");
	return 0;
}

int tracedat_parse_system(struct parser *p, struct cursor *c, struct bytes system)
{
	uint64_t count;

	if (!cursor_uint(c, 4, &count))
		return tracedat_broken(p, "event formats");
	while (count--) {
		struct bytes text;

		if (!read_sized(c, 8, &text) || p->h->formats.count > UINT16_MAX)
			return tracedat_broken(p, "event formats");

		struct record_format *format = ARRAY_PUSH(&p->h->formats, p->err);

		if (!format)
			return -1;
		*format = (struct record_format){ system, text };
	}
	return 0;
}

int tracedat_parse_systems(struct parser *p, struct cursor *c)
{
	uint64_t count;

	if (!cursor_uint(c, 4, &count))
		return tracedat_broken(p, "event formats");
	while (count--) {
		struct bytes system;

		if (!cursor_string(c, &system))
			return tracedat_broken(p, "event formats");
		if (tracedat_parse_system(p, c, system) < 0)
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
		return tracedat_broken(p, "time offset");
	return 0;
}

static int parse_tsc2nsec(struct parser *p, struct bytes data)
{
	struct cursor c = cursor_of(data, p->h->big_endian);
	uint64_t multiplier, shift;

	if (!cursor_uint(&c, 4, &multiplier) || !cursor_uint(&c, 4, &shift) || shift > 32)
		return tracedat_broken(p, "clock rate");
	p->h->timing.multiplier = (uint32_t)multiplier;
	p->h->timing.shift = (uint32_t)shift;
	return 0;
}

int tracedat_parse_rings(struct parser *p, struct cursor *c, uint64_t count,
			 struct tracedat_ring ring)
{
	ring.instance_index = p->instance_count++;
	for (uint64_t i = 0; i < count; i++) {
		uint64_t cpu = i;

		if ((p->is_v7 && !cursor_uint(c, 4, &cpu)) || !cursor_uint(c, 8, &ring.offset) ||
		    !cursor_uint(c, 8, &ring.size))
			return tracedat_broken(p, "table of CPUs");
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

int tracedat_parse_option(struct parser *p, uint64_t id, struct bytes data)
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
		p->h->clock = tracedat_selected_clock(data);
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
