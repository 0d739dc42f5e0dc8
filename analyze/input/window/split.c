/* A page that is split keeps its first events, and the others become records of their own. */
#include "analyze/input/window/split.h"

#include "format/ftrace/page.h"

static bool begin_walk(const struct record *record, const struct record_layout *layout,
		       struct page_walker *ret)
{
	return record->type == RECORD_PAGE && page_walker_init(ret, layout, record->trace.data);
}

int64_t split_first_ns(const struct record *record, const struct record_layout *layout)
{
	struct page_walker walker;
	struct bytes payload;

	return begin_walk(record, layout, &walker) && page_walker_next(&walker, &payload) > 0
		       ? walker.ts_ns
		       : record->ts_ns;
}

/* Returns false for a damaged page, which must stay whole so that its reader finds the damage. */
static bool split_page(const struct record *record, const struct record_layout *layout,
		       struct page_walker walker, int64_t ts_ns, struct buffer *before,
		       struct buffer *after)
{
	const uint8_t *first = walker.cursor.at, *end = first;
	struct record head = { RECORD_PAGE, MIN(walker.ts_ns, ts_ns - 1), .trace = record->trace };
	size_t size_after = after->size;
	bool is_past = false;
	struct bytes payload;
	int status;

	while ((status = page_walker_next(&walker, &payload)) > 0) {
		is_past |= walker.ts_ns >= ts_ns;
		if (is_past) {
			record_encode(
				&(struct record){ RECORD_EVENT, walker.ts_ns,
						  .trace = { record->trace.stream, payload } },
				after);
		} else {
			end = walker.cursor.at;
			head.ts_ns = walker.ts_ns;
		}
	}
	if (status < 0) {
		after->size = size_after;
		return false;
	}
	if (!before || (end == first && !walker.lost))
		return true;

	AUTO_BUFFER struct buffer page = { 0 };

	page_write_start(record->trace.data, layout, (size_t)(end - first), walker.lost, &page);
	head.trace.data = buffer_bytes(&page);
	record_encode(&head, before);
	before->failed |= page.failed;
	return true;
}

void split_record(const struct record *record, const struct record_layout *layout, int64_t ts_ns,
		  struct buffer *before, struct buffer *after)
{
	struct page_walker walker;

	if (record->ts_ns < ts_ns) {
		if (before)
			record_encode(record, before);
		return;
	}
	if (!begin_walk(record, layout, &walker) ||
	    (walker.ts_ns >= ts_ns && !(before && walker.lost)))
		record_encode(record, after);
	else if (!split_page(record, layout, walker, ts_ns, before, after))
		record_encode(record, before ?: after);
}
