/*
 * A file that can be read where it lies is mapped. From a pipe, it is first copied to a temporary
 * file. So is the content of a compressed file or an archive.
 */
#include "analyze/input/content.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "analyze/base/temporary.h"
#include "analyze/input/input.h"
#include "format/base/file.h"

#define READ_SIZE (64 << 10)

/* Returns what is there without waiting for more, as a live pipe needs. */
static ssize_t read_some(int fd, void *data, size_t size, struct error *err)
{
	for (;;) {
		ssize_t count = read(fd, data, size);

		if (count >= 0)
			return count;
		if (errno != EINTR)
			return error_errno(err, errno, "cannot read");
	}
}

ssize_t content_extend_head(struct content *c, struct error *err)
{
	char *room = buffer_reserve(&c->head, READ_SIZE);

	if (!room)
		return error_no_memory(err);

	ssize_t count = read_some(c->fd, room, READ_SIZE, err);

	if (count > 0)
		c->head.size += (size_t)count;
	return count;
}

ssize_t content_read(struct content *c, void *data, size_t size, struct error *err)
{
	size_t count = MIN(size, c->head.size - c->head_used);

	if (count == 0)
		return read_some(c->fd, data, size, err);
	memcpy(data, c->head.data + c->head_used, count);
	c->head_used += count;
	return (ssize_t)count;
}

/* Replaces the descriptor with that of a temporary copy. */
static int copy_to_temporary(struct content *c, struct error *err)
{
	AUTO_CLOSE int copy = file_create_temporary(err);

	if (copy < 0)
		return -1;
	while (c->head.size) {
		if (file_write_fully(copy, c->head.data, c->head.size) < 0)
			return temporary_cannot_write(errno, err);
		c->head.size = 0;
		if (content_extend_head(c, err) < 0)
			return -1;
	}
	close(c->fd);
	c->fd = take_fd(&copy);
	return 0;
}

int content_map(struct content *c, struct error *err)
{
	/* A pipe has no position, and standard input may have begun in the middle of a file. */
	if (lseek(c->fd, 0, SEEK_CUR) != (off_t)c->head.size && copy_to_temporary(c, err) < 0)
		return -1;

	off_t size = lseek(c->fd, 0, SEEK_END);

	if (size < 0)
		return error_errno(err, errno, "cannot find its size");
	if ((uint64_t)size > SIZE_MAX / 2)
		return error_set(err, "too large for this machine; analyze it on a 64-bit one");

	void *data = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, c->fd, 0);

	if (data == MAP_FAILED)
		return error_errno(err, errno, "cannot map it into memory");
	c->mapping = (struct mapping){ .file = { data, (size_t)size }, .may_trim = true };
	return 0;
}

static void unmap_file(struct content *c)
{
	if (c->mapping.file.data)
		munmap((void *)c->mapping.file.data, c->mapping.file.size);
	c->mapping = (struct mapping){ 0 };
}

int content_reach(struct content *c, bool (*is_input)(struct bytes head), struct error *err)
{
	c->unwrapping.is_input = is_input;
	for (;;) {
		for (ssize_t count = 1; count && c->head.size < MAGIC_SIZE;) {
			count = content_extend_head(c, err);
			if (count < 0)
				return -1;
		}
		if (!unwrap_recognize(buffer_bytes(&c->head)))
			return 0;
		if (content_map(c, err) < 0)
			return -1;

		int inner = unwrap(&c->unwrapping, c->mapping.file, err);

		if (inner < 0)
			return -1;
		unmap_file(c);
		close(c->fd);
		c->fd = inner;
		c->was_wrapped = true;
		c->head.size = 0;
	}
}

int content_init(struct content *c, const char *path, struct error *err)
{
	bool is_stdin = strcmp(path, "-") == 0;
	struct stat status;

	*c = (struct content){ .name = strdup(is_stdin ? "standard input" : path), .fd = -1 };
	if (!c->name)
		return error_no_memory(err);
	c->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			 : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (c->fd < 0 || fstat(c->fd, &status) < 0)
		return input_cannot_open(c->name, errno, err);
	if (S_ISDIR(status.st_mode))
		return error_set(err, "%s is a directory; name a log or a trace.dat in it",
				 c->name);
	if (isatty(c->fd))
		return error_set(err, "%s is a terminal; name a file, or pipe a recording in",
				 c->name);
	return 0;
}

void content_deinit(struct content *c)
{
	unmap_file(c);
	close_fd(&c->fd);
	buffer_deinit(&c->head);
	free(c->name);
}
