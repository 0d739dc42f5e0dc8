/*
 * Escapes text for XML and HTML. XML has no way to hold most control characters, so they show as
 * \xNN.
 */
#include "analyze/print/markup.h"

#include "format/base/text.h"

void markup_append(struct buffer *out, struct bytes text)
{
	AUTO_BUFFER struct buffer printable = { 0 };

	text_append_printable(&printable, text);
	out->failed |= printable.failed;
	for (struct bytes rest = buffer_bytes(&printable); rest.size;) {
		/* U+FFFE and U+FFFF are valid UTF-8, but not characters to XML. */
		if (bytes_consume(&rest, "\xef\xbf\xbe") || bytes_consume(&rest, "\xef\xbf\xbf")) {
			buffer_printf(out, "&#xfffd;");
			continue;
		}
		if (strchr("<>&\"'", *rest.data))
			buffer_printf(out, "&#%d;", *rest.data);
		else
			buffer_append(out, rest.data, 1);
		rest.data++;
		rest.size--;
	}
}
