/*
 * Parses the first bytes of a trace.dat, and leaves the rest of its metadata to its version's file.
 *
 * libtracecmd is not used: it crashes on cut-off files, passes over damaged pages in silence, and
 * cannot open the captures made for gpuvis, which use option 8 for a table of thread groups.
 */
#include "analyze/input/tracedat/metadata.h"

#include "analyze/input/tracedat/clock.h"
#include "analyze/input/tracedat/parser.h"

#define MAGIC "\027\010\104tracing"

bool tracedat_recognize(struct bytes file)
{
	return bytes_consume(&file, MAGIC);
}

int tracedat_read_metadata(struct tracedat_header *h, struct bytes file, struct error *err)
{
	struct parser p = { .h = h, .err = err };
	uint64_t big_endian, user_long_size;
	struct bytes version;
	struct cursor c;

	*h = (struct tracedat_header){ .file = file };
	if (!tracedat_recognize(file) || !cursor_at(h, strlen(MAGIC), &c) ||
	    !cursor_string(&c, &version) || !cursor_uint(&c, 1, &big_endian) || big_endian > 1 ||
	    !cursor_uint(&c, 1, &user_long_size))
		return tracedat_broken(&p, "header");
	p.is_v7 = bytes_is(version, "7");
	if (!p.is_v7 && !bytes_is(version, "6"))
		return error_set(err,
				 "this trace.dat is of version %.*s, not 6 or 7; "
				 "rewrite it with trace-cmd convert --file-version 7",
				 (int)MIN(version.size, 16), version.data);
	c.big_endian = h->big_endian = big_endian;
	if (!tracedat_read_page_size(&c, &h->page_size))
		return tracedat_broken(&p, "header");
	if ((p.is_v7 ? tracedat_parse_v7(&p, &c) : tracedat_parse_v6(&p, &c)) < 0)
		return -1;
	return tracedat_clock_check(h, err);
}
