/* The list of a command's files, and the store behind it. */
#include "analyze/input/files.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "analyze/base/temporary.h"
#include "format/base/file.h"

void input_files_deinit(struct input_files *files)
{
	input_files_truncate(files, 0);
	free(files->list.items);
	if (files->has_store)
		close(files->store_fd);
}

struct input_file *input_files_push(struct input_files *files, const char *name, struct error *err)
{
	AUTO_FREE char *copy = strdup(name);

	if (!copy) {
		error_no_memory(err);
		return NULL;
	}

	struct input_file *file = ARRAY_PUSH(&files->list, err);

	if (file)
		file->name = take_pointer(&copy);
	return file;
}

void input_files_truncate(struct input_files *files, size_t count)
{
	while (files->list.count > count) {
		struct input_file *file = &files->list.items[--files->list.count];

		content_close(file->opened);
		free(file->name);
	}
}

int input_files_begin_stretch(struct input_files *files, struct stretch *ret, struct error *err)
{
	uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);

	if (!files->has_store && (files->store_fd = file_create_temporary(err)) < 0)
		return -1;
	files->has_store = true;
	*ret = (struct stretch){ files->store_fd, roundup(files->store_size, page_size), 0 };
	if (lseek(ret->fd, (off_t)ret->start, SEEK_SET) < 0)
		return temporary_cannot_write(errno, err);
	return 0;
}

int input_files_append(struct input_files *files, struct stretch *stretch, struct bytes data,
		       struct error *err)
{
	if (file_write_fully(stretch->fd, data.data, data.size) < 0)
		return temporary_cannot_write(errno, err);
	stretch->size += data.size;
	files->store_size = stretch->start + stretch->size;
	return 0;
}

/* If the file system can do neither, the space is freed when the store is closed. */
void input_files_release(struct input_files *files, struct stretch stretch)
{
	if (stretch.start + stretch.size == files->store_size &&
	    ftruncate(stretch.fd, (off_t)stretch.start) == 0)
		files->store_size = stretch.start;
	else
		fallocate(stretch.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			  (off_t)stretch.start, (off_t)stretch.size);
}

void input_files_rewind(struct input_files *files, struct input_files_mark mark)
{
	input_files_truncate(files, mark.count);
	if (files->store_size > mark.store_size)
		input_files_release(files, (struct stretch){ files->store_fd, mark.store_size,
							     files->store_size - mark.store_size });
}

struct content *input_file_open(struct input_file *file, struct error *err)
{
	if (!file->path)
		return content_open_stretch(file->stored, err);
	if (file->opened)
		return take_pointer(&file->opened);

	AUTO_CONTENT struct content *c = content_open(file->path, err);

	if (c && isatty(c->fd)) {
		error_set(err, "%s is a terminal; name a file, or pipe a recording in",
			  path_for_messages(file->path));
		return NULL;
	}
	return take_pointer(&c);
}

bool input_is_side_file(const char *name)
{
	return fnmatch("@(.*|*.old)", name, FNM_EXTMATCH) == 0;
}
