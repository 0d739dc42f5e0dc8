/* Opens, writes and names the log. */
#include "record/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "format/file.h"

struct output {
	const char *path;
	int fd;
	bool is_stdout;
	bool replaces;		/* a file is at `path` already */
	char pending[PATH_MAX]; /* the file we made, until it is committed; else empty */
	char old[PATH_MAX];
};

static bool names_stdout(const char *path)
{
	struct stat named, standard;

	if (strcmp(path, "-") == 0)
		return true;
	/* Such as /dev/stdout. Nothing is harmed when a command shares /dev/null with the log. */
	return stat(path, &named) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
	       !S_ISCHR(named.st_mode) && named.st_dev == standard.st_dev &&
	       named.st_ino == standard.st_ino;
}

/* Makes the file beside the one that it will replace. */
static int create_replacement(struct output *output, struct error *err)
{
	struct stat status;
	char name[PATH_MAX];

	if (snprintf(name, sizeof(name), "%s.XXXXXX", output->path) >= (int)sizeof(name))
		return error_errno(err, ENAMETOOLONG, "cannot create %s", output->path);
	snprintf(output->old, sizeof(output->old), "%s.old", output->path);
	if (lstat(output->old, &status) == 0 && S_ISDIR(status.st_mode))
		return error_errno(err, EISDIR, "cannot keep %s as %s", output->path, output->old);

	output->fd = mkostemp(name, O_CLOEXEC);
	if (output->fd < 0)
		return error_errno(err, errno, "cannot replace %s", output->path);
	output->replaces = true;
	memcpy(output->pending, name, sizeof(name));
	return 0;
}

static int create_file(struct output *output, const struct user *owner, struct error *err)
{
	struct stat status;

	if (lstat(output->path, &status) < 0) {
		output->fd = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (output->fd < 0)
			return error_errno(err, errno, "cannot create %s", output->path);
		snprintf(output->pending, sizeof(output->pending), "%s", output->path);
	} else if (S_ISLNK(status.st_mode)) {
		return error_set(err, "%s is a symbolic link; name the file itself", output->path);
	} else if (create_replacement(output, err) < 0) {
		return -1;
	}
	/* File systems without owners, such as FAT, refuse with EPERM. */
	if (owner->known && fchown(output->fd, owner->uid, owner->gid) < 0 && errno != EPERM)
		return error_errno(err, errno, "cannot give %s to its owner", output->path);
	return 0;
}

static int open_output(struct output *output, const struct user *owner, struct error *err)
{
	struct stat status;

	output->is_stdout = names_stdout(output->path);
	if (output->is_stdout)
		output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	else if (stat(output->path, &status) == 0 && !S_ISREG(status.st_mode))
		output->fd = open(output->path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	else
		return create_file(output, owner, err);

	if (output->fd < 0)
		return error_errno(err, errno, "cannot open %s", output_name(output));
	if (isatty(output->fd))
		return error_set(err, "%s is a terminal; send the log to a pipe or a file",
				 output_name(output));
	return 0;
}

struct output *output_create(const char *path, const struct user *owner, struct error *err)
{
	struct output *output = allocate(1, sizeof(*output), err);

	if (!output)
		return NULL;
	output->path = path;
	output->fd = -1;
	if (open_output(output, owner, err) < 0) {
		output_destroy(output);
		return NULL;
	}
	return output;
}

void output_destroy(struct output *output)
{
	if (!output)
		return;
	if (output->pending[0])
		unlink(output->pending);
	close_fd(&output->fd);
	free(output);
}

const char *output_name(const struct output *output)
{
	return output->is_stdout ? "standard output" : output->path;
}

bool output_is_stdout(const struct output *output)
{
	return output->is_stdout;
}

static int put_block(void *context, const struct block_header *header, struct bytes block,
		     struct error *err)
{
	const struct output *output = context;

	(void)header;
	if (file_write_fully(output->fd, block.data, block.size) < 0)
		return error_errno(err, errno, "cannot write to %s", output_name(output));
	return 0;
}

struct block_sink output_sink(struct output *output)
{
	return (struct block_sink){ .put = put_block, .context = output };
}

int output_commit(struct output *output, struct error *err)
{
	if (output->replaces) {
		if (rename(output->path, output->old) < 0 && errno != ENOENT)
			return error_errno(err, errno, "cannot keep %s as %s", output->path,
					   output->old);
		if (rename(output->pending, output->path) < 0)
			return error_errno(err, errno, "cannot create %s", output->path);
	}
	output->pending[0] = '\0';
	return 0;
}

int output_close(struct output *output, struct error *err)
{
	if (close(take_fd(&output->fd)) < 0)
		return error_errno(err, errno, "cannot write to %s", output_name(output));
	return 0;
}
