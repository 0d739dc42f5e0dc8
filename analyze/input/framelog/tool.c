#include "analyze/input/framelog/tool.h"

#include <stdarg.h>
#include <stdio.h>

bool frame_log_next_row(struct frame_log *log, struct sheet *row)
{
	size_t before = row->rest.size;
	bool found = sheet_next(row);

	mapping_touch(&log->mapping, before - row->rest.size);
	return found;
}

int frame_log_define(struct frame_log *log, struct error *err, enum record_type type,
		     const char *key, const char *format, ...)
{
	char **slot = ARRAY_PUSH(&log->texts, err);
	char text[1024];
	va_list args;

	if (!slot)
		return -1;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (!(*slot = strdup(text)))
		return error_no_memory(err);
	return record_list_append(
		&log->definitions,
		(struct record){ type, .pair = { bytes_of(key), bytes_of(*slot) } }, err);
}
