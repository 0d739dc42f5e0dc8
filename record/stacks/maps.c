/* A line is "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH", all in hex but the inode. */
#include "record/stacks/maps.h"

#include "format/base/file.h"
#include "format/base/units.h"

#define MAX_MAPS_BYTES (64 << 20)

struct bytes maps_read(int dir, const char *path, struct buffer *storage)
{
	struct error gone;

	return file_load(dir, path, MAX_MAPS_BYTES, storage, &gone) < 0 ? (struct bytes){ 0 }
									: buffer_bytes(storage);
}

static bool take_hex(struct bytes *line, char separator, uint64_t *ret)
{
	struct bytes digits = bytes_split(line, separator);
	char text[2 + 16] = "0x";

	if (!digits.size || digits.size > sizeof(text) - 2)
		return false;
	memcpy(text + 2, digits.data, digits.size);
	return units_parse_u64((struct bytes){ text, digits.size + 2 }, ret);
}

static bool parse_line(struct bytes line, struct stack_mapping *ret, bool *ret_executable)
{
	uint64_t major, minor;

	if (!take_hex(&line, '-', &ret->start) || !take_hex(&line, ' ', &ret->end))
		return false;

	struct bytes permissions = bytes_split(&line, ' ');

	if (permissions.size != 4 || !take_hex(&line, ' ', &ret->file_offset) ||
	    !take_hex(&line, ':', &major) || !take_hex(&line, ' ', &minor) ||
	    !units_parse_u64(bytes_split(&line, ' '), &ret->inode))
		return false;
	*ret_executable = permissions.data[2] == 'x';
	ret->major = (uint32_t)major;
	ret->minor = (uint32_t)minor;
	ret->path = bytes_trim(line);
	return ret->end > ret->start;
}

bool maps_next(struct bytes *lines, struct stack_mapping *ret, bool *ret_executable)
{
	while (lines->size)
		if (parse_line(bytes_split(lines, '\n'), ret, ret_executable))
			return true;
	return false;
}
