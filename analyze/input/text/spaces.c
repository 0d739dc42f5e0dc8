/* A non-breaking space is C2 A0 in UTF-8, and a lone A0 in the code pages of Windows. */
#include "analyze/input/text/spaces.h"

#include <errno.h>

#include "analyze/base/temporary.h"
#include "analyze/input/text/scan.h"
#include "format/base/file.h"
#include "format/base/text.h"

#define WRITE_SIZE (256 << 10)

/* Removes the first character of @text, and returns it, or a plain space in its place. */
static struct bytes take_character(struct bytes *text, bool *ret_replaced)
{
	struct bytes character = scan_skip(text, MAX(text_utf8_length(*text), 1));

	*ret_replaced = bytes_is(character, "\xc2\xa0") || bytes_is(character, "\xa0");
	return *ret_replaced ? bytes_of(" ") : character;
}

bool spaces_are_pasted(struct bytes text, const struct text_line *line)
{
	bool found = false;

	if (!text.size || !memchr(text.data, 0xa0, text.size))
		return false;
	if (line->kind == TEXT_EVENT &&
	    (bytes_is(line->event, "tracing_mark_write") || bytes_is(line->event, "print")))
		/* Padding that was not recognised begins the body. */
		text.size = (size_t)(line->body.data - text.data) + text_utf8_length(line->body);
	while (text.size && !found)
		take_character(&text, &found);
	return found;
}

void spaces_append_plain(struct buffer *out, struct bytes text)
{
	if (text.size && !memchr(text.data, 0xa0, text.size)) {
		buffer_append(out, text.data, text.size);
		return;
	}
	for (bool replaced; text.size;) {
		struct bytes character = take_character(&text, &replaced);

		buffer_append(out, character.data, character.size);
	}
}

int spaces_map_plain(struct mapping *file, struct mapping *ret, struct error *err)
{
	AUTO_CLOSE int fd = file_create_temporary(err);
	AUTO_BUFFER struct buffer plain = { 0 };
	size_t size = 0;

	if (fd < 0)
		return -1;
	for (struct bytes rest = file->file; rest.size; size += plain.size) {
		size_t part = MIN(rest.size, WRITE_SIZE);

		/* A part does not end inside a character, which has at most three further bytes. */
		for (int i = 0; i < 3 && part < rest.size && (rest.data[part] & 0xc0) == 0x80; i++)
			part++;
		plain.size = 0;
		spaces_append_plain(&plain, scan_skip(&rest, part));
		if (buffer_check(&plain, err) < 0)
			return -1;
		if (file_write_fully(fd, plain.data, plain.size) < 0)
			return temporary_cannot_write(errno, err);
		mapping_touch(file, part);
	}

	const char *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (data == MAP_FAILED)
		return error_errno(err, errno, "cannot map a temporary file");
	*ret = (struct mapping){ { data, size }, .may_trim = true };
	return 0;
}
