/* Escapes what Markdown, or a forge that shows it, would act on. */
#include "analyze/print/markdown.h"

#include "format/base/text.h"

void markdown_append(struct buffer *out, struct bytes text)
{
	AUTO_BUFFER struct buffer printable = { 0 };

	text_append_printable(&printable, text);
	for (const char *at = buffer_string(&printable); *at; at++) {
		/* A forge finds @mentions after unescaping, but not across an empty comment. */
		if (*at == '@')
			buffer_printf(out, "@<!---->");
		else
			buffer_printf(out, strchr("\\`*_[]<>|~&#!$", *at) ? "\\%c" : "%c", *at);
	}
	out->failed |= printable.failed;
}
