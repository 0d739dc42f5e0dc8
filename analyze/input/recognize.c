/*
 * A file's first bytes are tested in this order: wrappers, the files in other_files[], and the
 * input formats. Wrappers come first because an archive holds recordings byte for byte. If nothing
 * fits, the formats that survive damage search further into the file.
 */
#include "analyze/input/recognize.h"

/* The longest thing that must be seen whole is the first header of a tar archive. */
#define MIN_HEAD_SIZE 512
/* Of UTF-16 text that is decoded only to see what it is. */
#define MAX_DECODED_SIZE (16 << 20)

#define FORMAT_ADDRESS(name) &name##_input,
static const struct input_format *const formats[] = { INPUT_FORMATS(FORMAT_ADDRESS) };

#define PRINT_PERF_DATA \
	"turn it into text with: perf script -i perf.data -F +pid --ns --show-lost-events >perf.txt"
#define GIVE_FRAME_LOG "give the log beside it, whose name lacks _summary"

static const struct {
	const char *magic;
	enum file_kind kind;
	const char *name;
	const char *remedy;
} other_files[] = {
	{ "SQLite format 3", FILE_DATABASE, "a SQLite database",
	  "give the log or trace.dat that it was made from" },
	{ "PERFILE2", FILE_FOREIGN, "a perf.data file", PRINT_PERF_DATA },
	{ "2ELIFREP", FILE_FOREIGN, "a perf.data file", PRINT_PERF_DATA },
	{ "0.1% Min FPS", FILE_FOREIGN, "a MangoHud summary", GIVE_FRAME_LOG },
	{ "\xef\xbb\xbf"
	  "0.1% Min FPS",
	  FILE_FOREIGN, "a MangoHud summary", GIVE_FRAME_LOG },
	{ "7z\xbc\xaf\x27\x1c", FILE_FOREIGN, "a 7-Zip archive", "unpack it first" },
	{ "Rar!\x1a\x07", FILE_FOREIGN, "a RAR archive", "unpack it first" },
	{ "\x04\x22\x4d\x18", FILE_FOREIGN, "an LZ4 file", "unpack it first" },
};

static struct file_type recording_in(const struct input_format *format)
{
	return (struct file_type){ FILE_RECORDING, format->name, .format = format };
}

static struct file_type recognize_head(struct bytes head)
{
	const struct wrapper *wrapper = wrapper_recognize(head);

	if (wrapper) {
		static const char *const names[] = { [WRAPPER_COMPRESSION] = "a compressed file",
						     [WRAPPER_ARCHIVE] = "an archive",
						     [WRAPPER_ENCODING] = "UTF-16 text" };

		return (struct file_type){ FILE_WRAPPED, names[wrapper->kind], .wrapper = wrapper };
	}
	for (size_t i = 0; i < ARRAY_SIZE(other_files); i++)
		if (bytes_consume(&head, other_files[i].magic))
			return (struct file_type){ other_files[i].kind, other_files[i].name,
						   .remedy = other_files[i].remedy };
	for (size_t i = 0; head.size && i < ARRAY_SIZE(formats); i++)
		if (formats[i]->recognize(head))
			return recording_in(formats[i]);
	return (struct file_type){ .kind = FILE_OTHER };
}

/* A live recorder may send less than MIN_HEAD_SIZE at first, and its reader must not wait. */
static int read_head(struct content *c, struct file_type *ret, struct error *err)
{
	for (;;) {
		*ret = recognize_head(buffer_bytes(&c->head));
		if (c->head.size >= MIN_HEAD_SIZE || (ret->format && ret->format->create_streaming))
			return 0;

		ssize_t count = content_extend_head(c, err);

		if (count <= 0)
			return (int)count;
	}
}

/* Returns 1 if @format finds itself in @c, else 0 or -1. */
static int search(const struct input_format *format, struct content *c, struct error *err)
{
	for (size_t from = 0; from < format->search_size;) {
		size_t size = c->head.size;

		if (format->search((struct bytes){ c->head.data + from, size - from }))
			return 1;
		from = size - MIN(size, MIN_HEAD_SIZE);

		ssize_t count = content_extend_head(c, err);

		if (count <= 0)
			return (int)count;
	}
	return 0;
}

int recognize_content(struct content *c, struct file_type *ret, struct error *err)
{
	if (read_head(c, ret, err) < 0)
		return -1;
	for (size_t i = 0; ret->kind == FILE_OTHER && i < ARRAY_SIZE(formats); i++) {
		int found = search(formats[i], c, err);

		if (found < 0)
			return -1;
		if (found)
			*ret = recording_in(formats[i]);
	}
	return 0;
}

static struct file_type confirm(struct file_type type, struct bytes file)
{
	if (type.format && type.format->confirm && !type.format->confirm(file))
		return (struct file_type){ .kind = FILE_OTHER };
	return type;
}

int recognize_content_strictly(struct content *c, struct file_type *ret, struct error *err)
{
	if (recognize_content(c, ret, err) < 0)
		return -1;
	if (!ret->format || !ret->format->confirm)
		return 0;
	if (content_map(c, err) < 0)
		return -1;
	*ret = confirm(*ret, c->mapping.file);
	return 0;
}

/* Text that is damaged or too long to decode here stays FILE_WRAPPED. */
static int look_into_encoding(struct content *c, struct file_type *type, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct error ignored;

	if (content_map(c, err) < 0)
		return -1;
	if (wrapper_load(type->wrapper, c->mapping.file, MAX_DECODED_SIZE, &text, &ignored) == 0)
		*type = confirm(recognize_head(buffer_bytes(&text)), buffer_bytes(&text));
	return 0;
}

int recognize_path(const char *path, struct file_type *ret, struct error *err)
{
	*ret = (struct file_type){ .kind = FILE_OTHER };
	if (path_regular_size(path) <= 0)
		return 0;

	AUTO_CONTENT struct content *c = content_open(path, err);

	if (!c)
		return -1;
	if (recognize_content_strictly(c, ret, err) < 0 ||
	    (ret->wrapper && ret->wrapper->kind == WRAPPER_ENCODING &&
	     look_into_encoding(c, ret, err) < 0))
		return error_context(err, "%s", path);
	return 0;
}

bool recognize_is_database(const char *path)
{
	struct file_type type;
	struct error ignored;
	AUTO_CONTENT struct content *c =
		path_regular_size(path) > 0 ? content_open(path, &ignored) : NULL;

	return c && read_head(c, &type, &ignored) == 0 && type.kind == FILE_DATABASE;
}
