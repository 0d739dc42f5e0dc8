/* Builds error messages. */
#include "format/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct error *err, const char *text)
{
	size_t used = strlen(err->text);
	size_t size = MIN(strlen(text), sizeof(err->text) - used - 1);

	memcpy(err->text + used, text, size);
	err->text[used + size] = '\0';
}

void error_format(struct error *err, int errnum, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	err->errnum = errnum;
	if (errnum) {
		append(err, ": ");
		append(err, strerror(errnum));
	}
}

void error_add_context(struct error *err, const char *format, ...)
{
	struct error cause = *err;
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	append(err, ": ");
	append(err, cause.text);
}

void error_add_remedy(struct error *err, const char *format, ...)
{
	char remedy[sizeof(err->text)];
	va_list args;

	va_start(args, format);
	vsnprintf(remedy, sizeof(remedy), format, args);
	va_end(args);
	append(err, "; ");
	append(err, remedy);
}
