/* The metadata of version 6, whose parts come in a fixed order. See trace-cmd.dat.v6(5). */
#include "analyze/input/tracedat/parser.h"

static int parse_v6_flyrecord(struct parser *p, struct cursor *c, struct bytes instance)
{
	struct tracedat_ring ring = { .instance = instance, .page_size = p->h->page_size };
	struct cursor after = *c;
	struct bytes table, clock;

	if (!cursor_bytes(&after, p->cpu_count * 16, &table))
		return tracedat_broken(p, "table of CPUs");
	if (p->has_clock_option && read_sized(&after, 8, &clock))
		ring.clock = tracedat_selected_clock(clock);
	return tracedat_parse_rings(p, c, p->cpu_count, ring);
}

static int parse_v6_instance(struct parser *p, struct bytes data)
{
	struct cursor c = cursor_of(data, p->h->big_endian);
	struct bytes name;
	uint64_t offset;

	if (!cursor_uint(&c, 8, &offset) || !cursor_string(&c, &name))
		return tracedat_broken(p, "options");
	if (!cursor_at(p->h, offset, &c) || !tracedat_read_tag(&c, "flyrecord") ||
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
			return tracedat_broken(p, "options");
		if (id == OPTION_DONE)
			return 0;
		if (!read_sized(c, 4, &data))
			return tracedat_broken(p, "options");
		if (!instances && tracedat_parse_option(p, id, data) < 0)
			return -1;
		if (instances && id == OPTION_BUFFER && parse_v6_instance(p, data) < 0)
			return -1;
	}
}

int tracedat_parse_v6(struct parser *p, struct cursor *c)
{
	if (tracedat_parse_header_info(p, c) < 0 ||
	    tracedat_parse_system(p, c, bytes_of("ftrace")) < 0 || tracedat_parse_systems(p, c) < 0)
		return -1;
	if (!read_sized(c, 4, &p->h->kallsyms) || !read_sized(c, 4, &p->h->printk_formats) ||
	    !read_sized(c, 8, &p->h->cmdlines) || !cursor_uint(c, 4, &p->cpu_count))
		return tracedat_broken(p, "symbols and thread names");

	bool has_options = tracedat_read_tag(c, "options  ");
	struct cursor options = *c;

	if (has_options && parse_v6_options(p, c, false) < 0)
		return -1;
	if (tracedat_read_tag(c, "latency  "))
		return tracedat_refuse_latency_trace(p);
	if (!tracedat_read_tag(c, "flyrecord"))
		return tracedat_broken(p, "table of CPUs");
	if (parse_v6_flyrecord(p, c, bytes_of("")) < 0)
		return -1;
	return has_options ? parse_v6_options(p, &options, true) : 0;
}
