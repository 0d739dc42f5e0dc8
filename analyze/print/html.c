/* Writes the parts that every page has. */
#include "analyze/print/html.h"

#include "analyze/base/embedded.h"
#include "analyze/print/markup.h"
#include "analyze/print/result.h"

#define WEB "analyze/web/"
/* Even text that got past the escaping could then load nothing, and send nothing. */
#define POLICY "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"

/* The name of @file if it is in the directory of @page; else empty. */
static struct bytes name_in(const struct embedded_file *file, const char *page)
{
	struct bytes name = bytes_of(file->path);

	return bytes_consume(&name, WEB) && bytes_consume(&name, page) && bytes_consume(&name, "/")
		       ? name
		       : bytes_of("");
}

static int write_head(FILE *out, const char *name, const char *title, struct bytes plain,
		      struct error *err)
{
	AUTO_BUFFER struct buffer page = { 0 };

	buffer_printf(&page,
		      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		      "<meta http-equiv=\"Content-Security-Policy\" content=\"" POLICY "\">\n"
		      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		      "<title>");
	markup_append(&page, bytes_of(title));
	buffer_printf(&page, " - Fenceline</title>\n<style>\n%s", embedded_text(WEB "common.css"));
	for (const struct embedded_file *file = embedded_files; file->path; file++)
		if (bytes_is(name_in(file, name), "style.css"))
			buffer_printf(&page, "%s", file->text);
	buffer_printf(&page, "</style>\n</head>\n<body>\n<pre id=\"plain\">\n");
	while (plain.size) {
		markup_append(&page, bytes_split(&plain, '\n'));
		buffer_append(&page, "\n", 1);
	}
	buffer_printf(&page, "</pre>\n");
	fputs(buffer_string(&page), out);
	return buffer_check(&page, err);
}

int html_begin(FILE *out, const char *page, const char *title, html_plain_printer *print,
	       const void *result, struct error *err)
{
	AUTO_FREE char *plain = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&plain, &size);

	if (!stream)
		return error_no_memory(err);

	int status = print(result, stream, err);

	if (fclose(stream) != 0 && status >= 0)
		return error_no_memory(err);
	return status < 0 ? -1 : write_head(out, page, title, (struct bytes){ plain, size }, err);
}

void html_begin_data(FILE *out, const char *id)
{
	fprintf(out, "<script type=\"application/json\" id=\"data-%s\">", id);
}

void html_end_data(FILE *out)
{
	fputs("</script>\n", out);
}

/* In JSON, a < can only be in a string. */
static int write_escaped(const char *text, size_t size, void *out)
{
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '<')
			fputs("\\u003c", out);
		else
			putc_unlocked(text[i], out);
	}
	return 0;
}

int html_data(FILE *out, const char *id, const json_t *value, struct error *err)
{
	html_begin_data(out, id);
	if (!value || json_dump_callback(value, write_escaped, out, JSON_STYLE | JSON_COMPACT) < 0)
		return error_no_memory(err);
	html_end_data(out);
	return 0;
}

static void write_script(FILE *out, const char *text)
{
	fprintf(out, "<script>\n%s</script>\n", text);
}

void html_end(FILE *out, const char *page)
{
	const char *last = "";

	write_script(out, embedded_text(WEB "common.js"));
	for (const struct embedded_file *file = embedded_files; file->path; file++) {
		struct bytes name = name_in(file, page);

		if (bytes_is(name, "main.js"))
			last = file->text;
		else if (name.size && !bytes_is(name, "style.css"))
			write_script(out, file->text);
	}
	write_script(out, last);
	fputs("</body>\n</html>\n", out);
}
