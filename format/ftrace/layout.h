/* What a reader must know of the kernel that made ring pages and events. A log stores both. */
#pragma once

#include "format/base/bytes.h"

#define LAYOUT_MAX_DATA_OFFSET 4096

/* How the target's kernel lays out ring pages and events. */
struct record_layout {
	bool big_endian;
	uint32_t long_size;   /* 4 or 8: the size of a page's commit word */
	uint32_t data_offset; /* where a page's events begin */
};

/* A tracepoint that was enabled or seen. */
struct record_format {
	struct bytes system;
	struct bytes text; /* its tracefs `format` file; the `print fmt` line may be missing */
};

static inline bool record_layout_is_valid(const struct record_layout *layout)
{
	return (layout->long_size == 4 || layout->long_size == 8) &&
	       layout->data_offset >= 8 + layout->long_size &&
	       layout->data_offset <= LAYOUT_MAX_DATA_OFFSET;
}
