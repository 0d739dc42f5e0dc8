/* Whole-file and whole-buffer input and output. */
#include "format/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#include "format/base/units.h"

#define LOAD_STEP 4096

/* An inherited descriptor may be non-blocking; its writes still have to complete. */
static bool wait_writable(int fd)
{
	struct pollfd request = { .fd = fd, .events = POLLOUT };

	return poll(&request, 1, -1) >= 0 || errno == EINTR;
}

ssize_t file_read_fully(int fd, void *data, size_t size)
{
	size_t done = 0;

	while (done < size) {
		ssize_t count = read(fd, (char *)data + done, size - done);

		if (count == 0)
			break;
		if (count > 0)
			done += (size_t)count;
		else if (errno != EINTR)
			return -1;
	}
	return (ssize_t)done;
}

int file_write_fully(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(fd, (const char *)data + done, size - done);

		if (count > 0) {
			done += (size_t)count;
		} else if (count == 0) {
			errno = EIO;
			return -1;
		} else if (errno != EINTR && !(errno == EAGAIN && wait_writable(fd))) {
			return -1;
		}
	}
	return 0;
}

int file_load(int dir, const char *path, size_t max_size, struct buffer *ret, struct error *err)
{
	ret->size = 0;

	AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return error_errno(err, errno, "cannot open %s", path);

	/* Files in /proc and /sys do not know their size. */
	for (;;) {
		char *to = buffer_reserve(ret, LOAD_STEP);
		if (!to)
			return error_no_memory(err);

		ssize_t count = file_read_fully(fd, to, LOAD_STEP);
		if (count < 0)
			return error_errno(err, errno, "cannot read %s", path);
		ret->size += (size_t)count;
		if (ret->size > max_size)
			return error_set(err, "%s is larger than %s", path,
					 units_size(max_size).text);
		if (count < LOAD_STEP)
			return 0;
	}
}

int file_set(int dir, const char *path, const char *text)
{
	AUTO_CLOSE int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);

	return fd < 0 ? -1 : file_write_fully(fd, text, strlen(text));
}

int file_create_temporary(struct error *err)
{
	AUTO_BUFFER struct buffer path = { 0 };
	const char *dir = secure_getenv("TMPDIR");

	if (!dir || !*dir)
		dir = "/tmp";
	buffer_printf(&path, "%s/fenceline-XXXXXX", dir);
	if (buffer_check(&path, err) < 0)
		return -1;

	/* Not every file system has O_TMPFILE. */
	int fd = mkostemp(path.data, O_CLOEXEC);
	if (fd < 0) {
		error_format(err, errno, "cannot create a temporary file in %s", dir);
		return error_remedy(err, "set TMPDIR to a writable directory");
	}
	unlink(path.data);
	return fd;
}

char *directory_of(const char *path)
{
	size_t size = (size_t)(basename(path) - path);

	return size ? strndup(path, size) : strdup(".");
}
