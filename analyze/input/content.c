/* A file is mapped where it lies. The bytes of a pipe are first copied to a temporary file. */
#include "analyze/input/content.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "analyze/base/temporary.h"
#include "format/base/file.h"

#define READ_SIZE (64 << 10)

int64_t path_regular_size(const char *path)
{
	struct stat status;

	if (strcmp(path, "-") == 0 || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return UNKNOWN;
	return status.st_size;
}

static struct content *create(int *fd, struct error *err)
{
	struct content *c = allocate(1, sizeof(*c), err);

	if (c)
		c->fd = take_fd(fd);
	return c;
}

struct content *content_open(const char *path, struct error *err)
{
	const char *name = path_for_messages(path);
	AUTO_CLOSE int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
						   : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0) {
		path_cannot_open(name, errno, err);
		return NULL;
	}
	return create(&fd, err);
}

struct content *content_open_stretch(struct stretch stretch, struct error *err)
{
	AUTO_CLOSE int fd = fcntl(stretch.fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0) {
		error_errno(err, errno, "cannot read a temporary file");
		return NULL;
	}

	struct content *c = create(&fd, err);

	if (c) {
		c->is_stretch = true;
		c->start = c->position = stretch.start;
		c->end = stretch.start + stretch.size;
	}
	return c;
}

void content_close(struct content *c)
{
	if (!c)
		return;
	if (c->mapping.file.size)
		munmap((void *)c->mapping.file.data, c->mapping.file.size);
	close(c->fd);
	buffer_deinit(&c->head);
	free(c);
}

/* Returns what is there without waiting for more, as a live pipe needs. */
static ssize_t read_some(struct content *c, void *data, size_t size, struct error *err)
{
	for (;;) {
		ssize_t count =
			c->is_stretch ? pread(c->fd, data, (size_t)MIN(size, c->end - c->position),
					      (off_t)c->position)
				      : read(c->fd, data, size);

		if (count >= 0) {
			c->position += (uint64_t)count;
			return count;
		}
		if (errno != EINTR)
			return error_errno(err, errno, "cannot read");
	}
}

ssize_t content_extend_head(struct content *c, struct error *err)
{
	char *room = buffer_reserve(&c->head, READ_SIZE);

	if (!room)
		return error_no_memory(err);

	ssize_t count = read_some(c, room, READ_SIZE, err);

	if (count > 0)
		c->head.size += (size_t)count;
	return count;
}

ssize_t content_read(struct content *c, void *data, size_t size, struct error *err)
{
	size_t count = MIN(size, c->head.size - c->head_used);

	if (count == 0)
		return read_some(c, data, size, err);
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

/* Settles where the bytes lie in a file that can be mapped. */
static int find_extent(struct content *c, struct error *err)
{
	/* A pipe has no position, and standard input may have begun in the middle of a file. */
	if (lseek(c->fd, 0, SEEK_CUR) != (off_t)c->head.size && copy_to_temporary(c, err) < 0)
		return -1;

	off_t size = lseek(c->fd, 0, SEEK_END);

	if (size < 0)
		return error_errno(err, errno, "cannot find its size");
	c->end = (uint64_t)size;
	return 0;
}

int content_map(struct content *c, struct error *err)
{
	if (!c->is_stretch && find_extent(c, err) < 0)
		return -1;
	if (c->end - c->start > SIZE_MAX / 2)
		return error_set(err, "too large for this machine; analyze it on a 64-bit one");

	size_t size = (size_t)(c->end - c->start);
	void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, c->fd, (off_t)c->start);

	if (data == MAP_FAILED)
		return error_errno(err, errno, "cannot map it into memory");
	c->mapping = (struct mapping){ .file = { data, size }, .may_trim = true };
	return 0;
}
