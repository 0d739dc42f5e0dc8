/* Reads text however an editor saved it. */
#include "analyze/input/user_text.h"

#include "analyze/input/content.h"
#include "analyze/input/wrappers/wrapper.h"

#define MAX_SIZE (4 << 20)

static int load(struct content *c, struct buffer *ret, struct error *err)
{
	AUTO_BUFFER struct buffer decoded = { 0 };
	ssize_t count;

	while ((count = content_extend_head(c, err)) > 0)
		if (c->head.size > MAX_SIZE)
			return error_set(
				err, "it is larger than the limit of 4 MiB; is it the right file?");
	if (count < 0)
		return -1;

	struct bytes text = buffer_bytes(&c->head);
	const struct wrapper *wrapper = wrapper_recognize(text);

	if (wrapper) {
		if (wrapper_load(wrapper, text, MAX_SIZE, &decoded, err) < 0)
			return -1;
		text = buffer_bytes(&decoded);
	}
	if (text.size && memchr(text.data, 0, text.size))
		return error_set(err, "it is not text; is it the right file?");
	bytes_consume(&text, "\xef\xbb\xbf");
	ret->size = 0;
	buffer_append(ret, text.data, text.size);
	return buffer_check(ret, err);
}

int user_text_load(const char *path, struct buffer *ret, struct error *err)
{
	AUTO_CONTENT struct content *c = content_open(path, err);

	if (!c)
		return -1;
	return load(c, ret, err) < 0 ? error_context(err, "%s", path_for_messages(path)) : 0;
}
