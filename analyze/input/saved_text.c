/* Reads text however an editor saved it. */
#include "analyze/input/saved_text.h"

#include <errno.h>
#include <fcntl.h>

#include "analyze/input/input.h"
#include "analyze/input/unwrap.h"
#include "format/base/file.h"

#define MAX_SIZE (4 << 20)

static int read_all(int fd, struct buffer *ret, struct error *err)
{
	ret->size = 0;

	char *to = buffer_reserve(ret, MAX_SIZE + 1);
	if (!to)
		return error_no_memory(err);

	ssize_t count = file_read_fully(fd, to, MAX_SIZE + 1);
	if (count < 0)
		return error_errno(err, errno, "cannot read it");
	if (count > MAX_SIZE)
		return error_set(err,
				 "it is larger than the limit of 4 MiB; is it the right file?");
	ret->size = (size_t)count;
	return 0;
}

static bool is_anything(struct bytes head)
{
	(void)head;
	return true;
}

static int decode(struct buffer *text, struct error *err)
{
	struct unwrapping unwrapping = { .is_input = is_anything };

	if (unwrap_recognize(buffer_bytes(text))) {
		AUTO_CLOSE int fd = unwrap(&unwrapping, buffer_bytes(text), err);

		if (fd < 0 || read_all(fd, text, err) < 0)
			return -1;
	}
	if (unwrapping.damage)
		return error_set(err, "%s; save it again", unwrapping.damage);
	if (memchr(text->data, 0, text->size))
		return error_set(err, "it is not text; is it the right file?");
	return 0;
}

int saved_text_load(const char *path, struct buffer *ret, struct error *err)
{
	bool piped = strcmp(path, "-") == 0;
	AUTO_CLOSE int fd = piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return input_cannot_open(path, errno, err);
	if (read_all(fd, ret, err) < 0 || decode(ret, err) < 0)
		return error_context(err, "%s", piped ? "standard input" : path);

	struct bytes text = buffer_bytes(ret);
	if (bytes_consume(&text, "\xef\xbb\xbf")) {
		memmove(ret->data, text.data, text.size);
		ret->size = text.size;
	}
	return 0;
}
