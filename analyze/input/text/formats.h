/* Gives events read from text the formats and payloads that the kernel would have given them. */
#pragma once

#include "analyze/input/text/fields.h"
#include "format/base/map.h"

#define TEXT_MAX_FORMATS 4096
#define TEXT_LAYOUT ((struct record_layout){ .long_size = 8, .data_offset = 16 })

struct text_format {
	uint16_t id;
	struct bytes system;
	struct buffer text;
};

/* One format for each name and set of fields. Zeroed, it has none. */
struct text_formats {
	ARRAY(struct text_format *) list;
	struct map by_shape;
};

void text_formats_deinit(struct text_formats *formats);
/* The format of @event, added if it is new. It borrows the system's name. */
const struct text_format *text_formats_obtain(struct text_formats *formats,
					      const struct text_event *event, struct error *err);
/* Replaces the contents of @out. */
void text_format_encode(const struct text_format *format, const struct text_event *event,
			int64_t tid, struct buffer *out);
