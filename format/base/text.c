/* Validates UTF-8 and escapes what a terminal or a text file must not receive. */
#include "format/base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static size_t decode(struct bytes text, uint32_t *ret)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *at = (const uint8_t *)text.data;

	if (text.size == 0)
		return 0;
	if (at[0] < 0x80) {
		*ret = at[0];
		return 1;
	}

	size_t size = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
	if (at[0] < 0xc0 || at[0] >= 0xf8 || size > text.size)
		return 0;

	uint32_t code = at[0] & (0x7fU >> size);
	for (size_t i = 1; i < size; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (at[i] & 0x3f);
	}
	if (code < smallest[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	*ret = code;
	return size;
}

size_t text_utf8_length(struct bytes text)
{
	uint32_t code;

	return decode(text, &code);
}

/* 0x2028 and 0x2029 break lines; the others above C1 reorder the text around them. */
static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
	       code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

static void append_escaped(struct buffer *out, struct bytes text, bool escape_controls)
{
	static const char hex[] = "0123456789abcdef";
	size_t copied = 0;

	for (size_t at = 0; at < text.size;) {
		uint32_t code = 0;
		size_t size = decode((struct bytes){ text.data + at, text.size - at }, &code);

		if (code && !(escape_controls && is_control(code))) {
			at += size;
			continue;
		}

		/* The rest of an escaped character is invalid by itself, so it is escaped next. */
		uint8_t byte = (uint8_t)text.data[at];
		char escape[] = { '\\', 'x', hex[byte >> 4], hex[byte & 15] };

		buffer_append(out, text.data + copied, at - copied);
		buffer_append(out, escape, sizeof(escape));
		copied = ++at;
	}
	if (copied < text.size)
		buffer_append(out, text.data + copied, text.size - copied);
}

void text_append_utf8(struct buffer *out, struct bytes text)
{
	append_escaped(out, text, false);
}

void text_append_printable(struct buffer *out, struct bytes text)
{
	append_escaped(out, text, true);
}

void text_message(const char *format, ...)
{
	AUTO_BUFFER struct buffer line = { 0 };
	char message[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	text_append_printable(&line, bytes_of(program_invocation_short_name));
	buffer_append(&line, ": ", 2);
	text_append_printable(&line, bytes_of(message));
	buffer_append(&line, "\n", 1);

	const char *text = buffer_string(&line);
	fputs(line.failed ? "out of memory\n" : text, stderr);
}

int text_compile_pattern(regex_t *ret, const char *pattern, struct error *err)
{
	int code = regcomp(ret, pattern, REG_EXTENDED | REG_NOSUB);
	char reason[128];

	if (code == 0)
		return 0;
	regerror(code, ret, reason, sizeof(reason));
	return error_set(
		err,
		"'%s' is not an extended regular expression: %s; put \\ before a literal ( or [",
		pattern, reason);
}
