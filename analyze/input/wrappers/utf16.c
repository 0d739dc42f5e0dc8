/* UTF-16 text, as Windows tools and PowerShell's `>` save it, becomes UTF-8 through iconv. */
#include <errno.h>
#include <iconv.h>

#include "analyze/input/wrappers/decoder.h"
#include "format/base/cursor.h"

#define SAMPLE_SIZE 512
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* Text holds no NUL. Without a byte order mark, it is recognised only if it is mostly ASCII. */
static bool is_utf16_in(struct bytes head, bool big_endian)
{
	struct cursor c =
		cursor_of((struct bytes){ head.data, MIN(head.size, SAMPLE_SIZE) }, big_endian);
	bool marked = false;
	size_t count = 0;
	size_t ascii = 0;

	for (uint64_t unit; cursor_uint(&c, 2, &unit); count++) {
		if (unit == 0)
			return false;
		marked |= count == 0 && unit == 0xfeff;
		ascii += unit < 0x7f && (unit >= ' ' || is_blank((char)unit));
	}
	return marked || ascii > count / 2;
}

bool utf16_recognize(struct bytes head)
{
	return is_utf16_in(head, false) || is_utf16_in(head, true);
}

static int convert(iconv_t converter, struct bytes text, struct mapping *mapping,
		   struct decoder_sink *sink, struct error *err)
{
	char *in = (char *)text.data;

	while (text.size) {
		char chunk[DECODER_CHUNK_SIZE], *out = chunk;
		size_t room = sizeof(chunk);
		int problem =
			iconv(converter, &in, &text.size, &out, &room) == SIZE_MAX ? errno : 0;

		mapping_touch(mapping, 2 * (size_t)(out - chunk));
		if (sink->put(sink, (struct bytes){ chunk, (size_t)(out - chunk) }, err) < 0)
			return -1;
		if (problem == EINVAL)
			return DECODED_CUT;
		if (problem != EILSEQ)
			continue;
		/* It is half of a surrogate pair. */
		in += 2;
		text.size -= 2;
		if (sink->put(sink, bytes_of(REPLACEMENT_CHARACTER), err) < 0)
			return -1;
	}
	return DECODED_WHOLE;
}

int unwrap_utf16(struct decoder_source *source, struct decoder_sink *sink, struct error *err)
{
	struct bytes text = source->mapping.file;
	bool big_endian = !is_utf16_in(text, false);
	iconv_t converter = iconv_open("UTF-8", big_endian ? "UTF-16BE" : "UTF-16LE");

	if (converter == (iconv_t)-1)
		return error_set(err, "this C library cannot convert UTF-16; save it as UTF-8");
	bytes_consume(&text, big_endian ? "\xfe\xff" : "\xff\xfe");

	int status = convert(converter, text, &source->mapping, sink, err);

	iconv_close(converter);
	return status;
}
