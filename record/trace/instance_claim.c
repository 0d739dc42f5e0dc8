/* Makes and removes instance directories. The header describes the method. */
#include "record/trace/instance_claim.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "format/base/file.h"
#include "format/base/text.h"
#include "format/base/units.h"
#include "record/trace/markers.h"

#define PREFIX "fenceline-"
/* Recorders in different pid namespaces may have the same pid. */
#define MAX_NAMESAKES 1000
/* Set only once the directory is locked, it also tells our instances from look-alikes. */
#define STOP_OPTION "options/disable_on_free"
#define RETRY_MS 10
#define RECORDER_PATIENCE_MS 500
#define GUARD_PATIENCE_MS 5000

static int open_directory(int parent, const char *name)
{
	return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool is_switched_on(int dir, const char *file)
{
	AUTO_CLOSE int fd = openat(dir, file, O_RDONLY | O_CLOEXEC);
	char value;

	return fd >= 0 && read(fd, &value, 1) == 1 && value == '1';
}

/* fenceline-PID or fenceline-PID-N. */
static bool is_our_name(const char *text)
{
	struct bytes name = bytes_of(text);
	uint64_t number;

	return bytes_consume(&name, PREFIX) && units_parse_u64(bytes_split(&name, '-'), &number) &&
	       (!name.size || units_parse_u64(name, &number));
}

/* For an instance that cannot be removed yet: it must cost nothing, and block nobody's markers. */
static void silence(int dir)
{
	file_set(dir, "events/enable", "0");
	file_set(dir, MARKERS_COPY_OPTION, "0");
}

static void remove_if_dead(int instances, const char *name)
{
	AUTO_CLOSE int dir = open_directory(instances, name);

	if (dir < 0 || flock(dir, LOCK_EX | LOCK_NB) < 0 || !is_switched_on(dir, STOP_OPTION))
		return;
	if (unlinkat(instances, name, AT_REMOVEDIR) < 0)
		silence(dir);
}

static void remove_dead(int instances)
{
	struct dirent **entries;
	int count = scandirat(instances, ".", &entries, NULL, NULL);

	if (count < 0)
		return;
	for (int i = 0; i < count; i++) {
		if (is_our_name(entries[i]->d_name))
			remove_if_dead(instances, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
}

/*
 * The kernel refuses while a file in the instance is open: for a moment a dying recorder's, for
 * longer a workload's trace_marker. Returns 0 or an error number.
 */
static int remove_own(const struct instance_claim *claim, int patience_ms)
{
	for (int waited_ms = 0; unlinkat(claim->instances, claim->name, AT_REMOVEDIR) < 0;
	     waited_ms += RETRY_MS) {
		int errnum = errno;

		if (!waited_ms)
			silence(claim->dir);
		if (errnum != EBUSY || waited_ms >= patience_ms)
			return errnum;
		poll(NULL, 0, RETRY_MS);
	}
	return 0;
}

static void remove_after_kill(const void *claim)
{
	remove_own(claim, GUARD_PATIENCE_MS);
}

static int make_directory(struct instance_claim *claim, struct error *err)
{
	snprintf(claim->name, sizeof(claim->name), PREFIX "%d", getpid());
	for (int n = 2; mkdirat(claim->instances, claim->name, 0750) < 0; n++) {
		if (errno != EEXIST || n > MAX_NAMESAKES) {
			error_format(err, errno, "cannot create a tracing instance");
			return error_remedy(
				err,
				"tracing needs root, a tracefs that is mounted writable, and a kernel that is not in lockdown");
		}
		snprintf(claim->name, sizeof(claim->name), PREFIX "%d-%d", getpid(), n);
	}
	claim->dir = open_directory(claim->instances, claim->name);
	if (claim->dir >= 0)
		return 0;
	error_format(err, errno, "cannot open the tracing instance %s", claim->name);
	unlinkat(claim->instances, claim->name, AT_REMOVEDIR);
	return -1;
}

int instance_claim_init(struct instance_claim *claim, const char *tracefs, struct error *err)
{
	AUTO_CLOSE int root = open_directory(AT_FDCWD, tracefs);

	*claim = INSTANCE_CLAIM_NONE;
	claim->instances = root < 0 ? -1 : open_directory(root, "instances");
	if (claim->instances < 0)
		return error_errno(err, errno, "cannot open tracefs's instances");
	remove_dead(claim->instances);
	if (make_directory(claim, err) < 0)
		return -1;
	/* This may wait a moment for another recorder, which is looking for dead instances. */
	if (flock(claim->dir, LOCK_EX) < 0 || file_set(claim->dir, STOP_OPTION, "1") < 0)
		return error_errno(err, errno, "cannot claim the tracing instance %s", claim->name);

	struct guard_duty duty = { remove_after_kill, claim, { claim->instances, claim->dir } };

	if (guard_init(&claim->guard, &duty, err) < 0)
		return -1;
	claim->free_buffer = openat(claim->dir, "free_buffer", O_WRONLY | O_CLOEXEC);
	if (claim->free_buffer < 0)
		return error_errno(err, errno, "cannot open tracefs's free_buffer");
	return 0;
}

void instance_claim_deinit(struct instance_claim *claim)
{
	close_fd(&claim->free_buffer);

	int errnum = claim->dir < 0 ? 0 : remove_own(claim, RECORDER_PATIENCE_MS);

	if (errnum)
		text_message("cannot remove the tracing instance %s: %s; it is stopped, and the "
			     "next recording removes it",
			     claim->name, strerror(errnum));
	guard_deinit(&claim->guard);
	close_fd(&claim->dir);
	close_fd(&claim->instances);
}
