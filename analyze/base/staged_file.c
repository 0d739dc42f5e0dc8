/* Output files that replace their predecessor only once they are whole. */
#include "analyze/base/staged_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

static int choose_temporary_path(struct staged_file *file)
{
	const char *name = basename(file->path);
	unsigned long long unique;
	char *path;

	if (getrandom(&unique, sizeof(unique), 0) < 0 ||
	    asprintf(&path, "%.*s.fenceline-%016llx", (int)(name - file->path), file->path,
		     unique) < 0)
		return -1;
	file->temporary_path = path;
	return 0;
}

/* Without a name where the file system allows, so that not even a kill leaves anything behind. */
static void open_beside(struct staged_file *file, mode_t mode)
{
	AUTO_FREE char *directory = directory_of(file->path);
	AUTO_CLOSE int fd = -1;

	if (!directory || choose_temporary_path(file) < 0)
		return;
	if (access("/proc/self/fd", F_OK) == 0)
		fd = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	file->unnamed = fd >= 0;
	if (fd < 0)
		fd = open(file->temporary_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd >= 0 && (file->stream = fdopen(fd, "w")))
		take_fd(&fd);
}

static int give_name(const struct staged_file *file)
{
	char self[32];

	snprintf(self, sizeof(self), "/proc/self/fd/%d", fileno(file->stream));
	return linkat(AT_FDCWD, self, AT_FDCWD, file->temporary_path, AT_SYMLINK_FOLLOW);
}

int staged_file_init(struct staged_file *file, const char *path, struct error *err)
{
	struct stat old;
	bool standard = strcmp(path, "-") == 0;
	bool exists = !standard && stat(path, &old) == 0;
	bool regular = exists && S_ISREG(old.st_mode);

	/* Through a symbolic link, it is the target that is replaced. */
	*file = (struct staged_file){
		.path = regular ? realpath(path, NULL) : strdup(standard ? "standard output" : path)
	};
	if (standard)
		file->stream = stdout;
	else if (exists && !regular)
		file->stream = fopen(path, "we");
	else if (file->path && (!exists || access(path, W_OK) == 0))
		open_beside(file, exists ? old.st_mode & 0777 : 0666);
	if (file->path && file->stream)
		return 0;
	error_errno(err, errno, "cannot write %s", path);
	return error_remedy(err,
			    "name a file in a directory that exists and that you may write to");
}

void staged_file_deinit(struct staged_file *file)
{
	if (file->stream && file->stream != stdout)
		fclose(file->stream);
	if (file->temporary_path)
		unlink(file->temporary_path);
	free(file->temporary_path);
	free(file->path);
	*file = (struct staged_file){ 0 };
}

int staged_file_flush(struct staged_file *file, struct error *err)
{
	if (fflush(file->stream) != 0 || ferror(file->stream))
		return output_cannot_write(file->path, errno, err);
	return 0;
}

int staged_file_commit(struct staged_file *file, struct error *err)
{
	if (staged_file_flush(file, err) < 0)
		return -1;
	if (file->stream == stdout)
		return 0;
	if ((file->unnamed && give_name(file) < 0) || fclose(take_pointer(&file->stream)) != 0 ||
	    (file->temporary_path && rename(file->temporary_path, file->path) < 0))
		return output_cannot_write(file->path, errno, err);
	free(take_pointer(&file->temporary_path));
	return 0;
}

int directory_create(const char *path, struct error *err)
{
	AUTO_FREE char *prefix = strdup(path);

	if (!prefix)
		return error_no_memory(err);
	for (size_t end = 1; end <= strlen(path); end++) {
		if (path[end] && path[end] != '/')
			continue;
		prefix[end] = '\0';
		if (mkdir(prefix, 0777) < 0 && errno != EEXIST) {
			error_errno(err, errno, "cannot create the directory %s", prefix);
			return error_remedy(err, "name one that you may write to");
		}
		prefix[end] = path[end];
	}
	return 0;
}

int output_cannot_write(const char *path, int errnum, struct error *err)
{
	error_format(err, errnum, "cannot write %s", path);
	if (errnum == ENOSPC || errnum == EDQUOT || errnum == EFBIG)
		return error_remedy(err, "free some space, or name a place with more room");
	return errnum == EPIPE ? -1 : error_remedy(err, "name a place that you may write to");
}

bool output_same_place(const char *a, const char *b)
{
	AUTO_FREE char *directory_a = directory_of(a);
	AUTO_FREE char *directory_b = directory_of(b);
	struct stat status_a, status_b;

	return strcmp(basename(a), basename(b)) == 0 && directory_a && directory_b &&
	       stat(directory_a, &status_a) == 0 && stat(directory_b, &status_b) == 0 &&
	       status_a.st_dev == status_b.st_dev && status_a.st_ino == status_b.st_ino;
}
