/* Finds tracefs, and creates, configures and removes the instance, changing nothing global. */
#include "record/trace/instance.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <tracefs.h>

#include "format/base/file.h"
#include "format/base/units.h"
#include "format/ftrace/page.h"
#include "record/system/clock.h"
#include "record/system/machine.h"

#define MAX_FILE_SIZE (1 << 20)
#define DEBUGFS_MOUNT_POINT "/sys/kernel/debug/tracing"

/* An instance inherits the top level's options. Older kernels lack some of these files. */
static const struct {
	const char *file;
	const char *value;
} settings[] = {
	{ "options/overwrite", "1" }, /* only then does the kernel mark losses in pages */
	{ "options/block", "0" },     /* it would make poll() return at once */
	{ "options/markers", "1" },	   { "options/stacktrace", "0" },
	{ "options/userstacktrace", "0" }, { "options/pause-on-trace", "0" },
	{ "buffer_percent", "25" }, /* how full a buffer is when it wakes us */
};

/* A mount that is in no namespace and ends with its descriptor. It needs Linux 5.2. */
static int mount_detached(void)
{
	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

static bool try_root(struct trace_instance *instance, const char *sysroot, const char *path)
{
	struct statfs status;

	snprintf(instance->root, sizeof(instance->root), "%s%s", sysroot, path);
	return statfs(instance->root, &status) == 0 && status.f_type == TRACEFS_MAGIC;
}

static int need_root(struct error *err)
{
	return error_set(err, "GPU jobs and other tracepoints need root; run with sudo");
}

static int find_root(struct trace_instance *instance, const char *sysroot, struct error *err)
{
	if (try_root(instance, sysroot, TRACE_MOUNT_POINT))
		return 0;
	if (*sysroot)
		return error_set(
			err, "tracefs is not mounted at %s; mount it there, or leave out --sysroot",
			instance->root);

	instance->mount_fd = mount_detached();
	if (instance->mount_fd >= 0) {
		snprintf(instance->root, sizeof(instance->root), "/proc/self/fd/%d",
			 instance->mount_fd);
		return 0;
	}
	if (try_root(instance, "", DEBUGFS_MOUNT_POINT))
		return 0;
	if (geteuid() != 0)
		return need_root(err);
	return error_set(err,
			 "tracefs is not mounted; run 'mount -t tracefs nodev " TRACE_MOUNT_POINT
			 "', or in a container, bind it from the host");
}

static int create(struct trace_instance *instance, struct error *err)
{
	/* Once it has been given a directory, libtracefs does not try to mount one. */
	if (tracefs_set_tracing_dir(instance->root) < 0)
		return error_no_memory(err);
	if (instance_claim_init(&instance->claim, instance->root, err) < 0) {
		bool refused = err->errnum == EACCES || err->errnum == EPERM;

		return refused && geteuid() != 0 ? need_root(err) : -1;
	}
	instance->dir = instance->claim.dir;
	instance->handle = tracefs_instance_alloc(instance->root, instance->claim.name);
	return instance->handle ? 0 : error_no_memory(err);
}

/* Non-zero if the instance @name, or the top level for NULL, may have events enabled. */
static int has_events(const char *name, void *context)
{
	const struct trace_instance *instance = context;
	AUTO_BUFFER struct buffer path = { 0 };
	char state = '?';

	buffer_printf(&path, "%s/%s%s/events/enable", instance->root, name ? "instances/" : "",
		      name ? name : "");

	AUTO_CLOSE int fd = open(buffer_string(&path), O_RDONLY | O_CLOEXEC);

	return fd < 0 || read(fd, &state, 1) != 1 || state != '0';
}

/*
 * record-cmd and record-tgid hook every context switch to keep tables that we do not read. The
 * kernel applies a change of either to the enabled events of all instances, so they can be turned
 * off only while nobody else is tracing.
 */
static int stop_recording_names(struct trace_instance *instance, struct error *err)
{
	if (has_events(NULL, instance) || tracefs_instances_walk(has_events, instance) != 0)
		return 0;
	if (trace_instance_has(instance, "options/record-tgid") &&
	    trace_instance_write(instance, "options/record-tgid", "0", err) < 0)
		return -1;
	return trace_instance_write(instance, "trace_options", "norecord-cmd", err);
}

static int configure(struct trace_instance *instance, struct error *err)
{
	if (trace_instance_write(instance, "tracing_on", "0", err) < 0 ||
	    trace_instance_write(instance, "trace_clock", "mono", err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		if (trace_instance_has(instance, settings[i].file) &&
		    trace_instance_write(instance, settings[i].file, settings[i].value, err) < 0)
			return -1;
	}
	return stop_recording_names(instance, err);
}

/* Refuses a trace whose clock is not ours. Each CPU's statistics give the trace's present time. */
static int check_clock(const struct trace_instance *instance, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	int64_t before_ns = clock_now_ns();
	struct error absent;
	uint64_t seconds, us;

	if (trace_instance_read(instance, "per_cpu/cpu0/stats", &text, &absent) < 0)
		return 0;

	struct bytes now = machine_find_value(buffer_bytes(&text), "now ts", ':');

	if (!units_parse_u64(bytes_split(&now, '.'), &seconds) || !units_parse_u64(now, &us))
		return 0;

	int64_t trace_ns = (int64_t)(seconds * NS_PER_S + us * NS_PER_US);

	if (trace_ns >= before_ns - NS_PER_MS && trace_ns <= clock_now_ns() + NS_PER_MS)
		return 0;
	return error_set(err, "the trace's clock is not ours, as in a time namespace whose offset "
			      "cannot be read; mount /proc, or record outside the namespace");
}

static int read_layout(struct trace_instance *instance, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	long long size_kb;

	instance->page_size = (size_t)sysconf(_SC_PAGESIZE);
	if (trace_instance_has(instance, "buffer_subbuf_size_kb") &&
	    !tracefs_instance_file_read_number(instance->handle, "buffer_subbuf_size_kb", &size_kb))
		instance->page_size = (size_t)size_kb * 1024;
	if (trace_instance_read(instance, "events/header_page", &text, err) < 0)
		return -1;
	return page_parse_header(buffer_bytes(&text), BYTE_ORDER == BIG_ENDIAN, &instance->layout,
				 err);
}

int trace_instance_init(struct trace_instance *instance, const char *sysroot, struct error *err)
{
	*instance = (struct trace_instance){
		.mount_fd = -1,
		.claim = INSTANCE_CLAIM_NONE,
		.dir = -1,
		.uevents_fd = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC),
	};
	if (find_root(instance, sysroot, err) < 0 || create(instance, err) < 0 ||
	    configure(instance, err) < 0 || check_clock(instance, err) < 0)
		return -1;
	return read_layout(instance, err);
}

void trace_instance_deinit(struct trace_instance *instance)
{
	tracefs_instance_free(instance->handle);
	instance_claim_deinit(&instance->claim);
	close_fd(&instance->mount_fd);
	close_fd(&instance->uevents_fd);
}

int trace_instance_set_buffer(struct trace_instance *instance, uint64_t bytes, struct error *err)
{
	char size_kb[24];

	snprintf(size_kb, sizeof(size_kb), "%" PRIu64, (bytes + 1023) / 1024);
	if (trace_instance_write(instance, "buffer_size_kb", size_kb, err) < 0)
		return error_remedy(err, "give a --buffer-size below %s", units_size(bytes).text);
	instance->buffer_bytes = bytes;
	return 0;
}

int trace_instance_was_emptied(struct trace_instance *instance, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	size_t earlier_size = instance->enabled_size;
	char number[32];
	ssize_t size = pread(instance->uevents_fd, number, sizeof(number), 0);
	uint64_t uevents;

	/* Reading set_event walks every event under a global lock. An unload sends a uevent. */
	if (size < 0 ||
	    !units_parse_u64(bytes_trim((struct bytes){ number, (size_t)size }), &uevents) ||
	    uevents == instance->uevents)
		return 0;
	instance->uevents = uevents;
	if (trace_instance_read(instance, "set_event", &text, err) < 0)
		return -1;
	instance->enabled_size = buffer_bytes(&text).size;
	return instance->enabled_size < earlier_size;
}

bool trace_instance_has(const struct trace_instance *instance, const char *file)
{
	return faccessat(instance->dir, file, F_OK, 0) == 0;
}

int trace_instance_write(const struct trace_instance *instance, const char *file, const char *text,
			 struct error *err)
{
	if (tracefs_instance_file_write(instance->handle, file, text) < 0)
		return error_errno(err, errno, "cannot set tracefs's %s to %s", file, text);
	return 0;
}

int trace_instance_read(const struct trace_instance *instance, const char *file, struct buffer *ret,
			struct error *err)
{
	if (file_load(instance->dir, file, MAX_FILE_SIZE, ret, err) < 0)
		return error_context(err, "tracefs");
	return 0;
}
