/* Gives the first reason that fits: the program's file, then what the run showed, then a guess. */
#include "record/presents/silence.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "record/presents/launch.h"
#include "record/system/machine.h"
#include "record/system/proc.h"

/* A command that ends sooner than this may only have passed a request on. */
#define BRIEF_NS (3 * NS_PER_S)
#define NO_FRAMES "no frames were seen: "

void silence_init(struct silence *s, const struct source_host *host, struct pid_space space)
{
	*s = (struct silence){ .host = host,
			       .command_pid = pid_space_to_proc(space, host->command_pid) };
}

void silence_see(struct silence *s, const struct record *record)
{
	if (record->type == RECORD_SUBMISSION ||
	    (record->type == RECORD_SPAN && record->span.kind != SPAN_USER))
		s->saw_calls = true;
	else if (record->type != RECORD_TASK && record->type != RECORD_NOTE)
		s->is_needless = true;
}

void silence_watch(struct silence *s)
{
	char path[32];

	if (s->is_needless || !s->command_pid)
		return;
	snprintf(path, sizeof(path), "/proc/%d/exe", s->command_pid);

	ssize_t size = readlink(path, s->program, sizeof(s->program) - 1);

	if (size > 0)
		s->program[size] = '\0';
}

/* The file that execvp() runs for @name. */
static void find_program(const char *name, char ret[PATH_MAX])
{
	const char *path = getenv("PATH");
	struct bytes rest = bytes_of(strchr(name, '/') ? "" : path ? path : "/bin:/usr/bin");

	while (rest.size) {
		struct bytes folder = bytes_split(&rest, ':');

		snprintf(ret, PATH_MAX, "%.*s%s%s", BYTES_ARGS(folder), folder.size ? "/" : "",
			 name);
		if (access(ret, X_OK) == 0)
			return;
	}
	snprintf(ret, PATH_MAX, "%s", name);
}

struct linkage {
	bool is_static;
	bool is_32_bit;
};

/* Both are false unless it is an ELF program. One that ran here has our byte order. */
static struct linkage read_linkage(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return (struct linkage){ 0 };

	bool is_32_bit = header.wide.e_ident[EI_CLASS] == ELFCLASS32;
	uint64_t at = is_32_bit ? header.narrow.e_phoff : header.wide.e_phoff;
	unsigned count = is_32_bit ? header.narrow.e_phnum : header.wide.e_phnum;

	for (unsigned i = 0; i < count; i++) {
		uint32_t type;

		if (pread(fd, &type, sizeof(type), (off_t)at) != sizeof(type) || type == PT_INTERP)
			return (struct linkage){ false, is_32_bit };
		at += is_32_bit ? sizeof(Elf32_Phdr) : sizeof(Elf64_Phdr);
	}
	return (struct linkage){ true, is_32_bit };
}

static const char *why_not_32_bit(void)
{
	struct error ignored;
	AUTO_FREE char *folder = launch_find_hook(&ignored);

	return folder && sizeof(void *) == 8 ? launch_why_not_32_bit(folder) : NULL;
}

/* Whether the dynamic linker treats the program as privileged, and so ignores LD_PRELOAD. */
static const char *privilege_of(const struct source_host *host, const char *path)
{
	uid_t uid = host->command_user ? host->command_user->uid : getuid();
	gid_t gid = host->command_user ? host->command_user->gid : getgid();
	struct stat status;

	if (stat(path, &status) < 0)
		return NULL;
	if (status.st_mode & S_ISUID && status.st_uid != uid)
		return "is setuid";
	if (status.st_mode & S_ISGID && status.st_gid != gid)
		return "is setgid";
	return uid && getxattr(path, "security.capability", NULL, 0) > 0 ? "has capabilities"
									 : NULL;
}

static const char *sandbox_of(const char *path)
{
	const char *name = basename(path);

	if (strcmp(name, "flatpak") == 0 || strstr(path, "/flatpak/exports/bin/"))
		return "Flatpak";
	return strcmp(name, "snap") == 0 || strncmp(path, "/snap/", 6) == 0 ? "Snap" : NULL;
}

static bool blame_file(const struct source_host *host, const char *path)
{
	const char *sandbox = sandbox_of(path), *privilege = privilege_of(host, path);
	struct linkage linkage = read_linkage(path);

	if (sandbox)
		source_note(host, GAP_SOURCE_HOOK,
			    NO_FRAMES "%s runs its program in a %s sandbox, which hides the hook; "
				      "run the recorder inside the sandbox",
			    path, sandbox);
	else if (privilege)
		source_note(host, GAP_SOURCE_HOOK,
			    NO_FRAMES "%s %s, so neither it nor its children load the hook; if it "
				      "is a launcher, have it start the recorder",
			    path, privilege);
	else if (linkage.is_static)
		source_note(host, GAP_SOURCE_HOOK,
			    NO_FRAMES "%s is linked statically, so it cannot load the hook", path);
	else if (linkage.is_32_bit && why_not_32_bit())
		source_note(host, GAP_SOURCE_HOOK, NO_FRAMES "%s is a 32-bit program, and %s", path,
			    why_not_32_bit());
	else
		return false;
	return true;
}

/* The command's orphans become the recorder's children, beside its own helpers. */
static bool blame_orphan(const struct silence *s, struct pid_space space)
{
	pid_t self = pid_space_to_proc(space, getpid()), pid;
	DIR *proc = self ? opendir("/proc") : NULL;
	bool found = false;

	for (const struct dirent *entry; proc && !found && (entry = readdir(proc));) {
		struct file_head head;
		struct proc_stat stat;
		char directory[32];

		if (!proc_parse_id(entry->d_name, &pid) || pid == s->command_pid)
			continue;
		snprintf(directory, sizeof(directory), "/proc/%d", pid);
		found = proc_parse_stat(machine_read(directory, "stat", &head), &stat) &&
			stat.parent == self && stat.state != 'Z' &&
			!bytes_consume(&stat.name, "fenceline-");
		if (found)
			source_note(
				s->host, GAP_SOURCE_HOOK,
				NO_FRAMES
				"%s left %.*s running, which may draw later; --follow waits for it",
				s->host->options->command[0], BYTES_ARGS(stat.name));
	}
	if (proc)
		closedir(proc);
	return found;
}

void silence_explain(const struct silence *s, struct pid_space space, int64_t elapsed_ns)
{
	const char *name = s->host->options->command[0];
	char path[PATH_MAX];

	if (s->is_needless)
		return;
	if (s->saw_calls) {
		source_note(s->host, GAP_SOURCE_HOOK,
			    NO_FRAMES
			    "%s used the GPU and presented nothing; if it draws off screen, "
			    "mark its frames with fenceline_frame()",
			    name);
		return;
	}
	find_program(name, path);
	if (blame_file(s->host, path) || (s->program[0] && blame_file(s->host, s->program)) ||
	    blame_orphan(s, space))
		return;
	source_note(
		s->host, GAP_SOURCE_HOOK,
		NO_FRAMES
		"%s may %sdraw nothing with Vulkan, EGL or GLX, or start its program with "
		"a cleared environment or in a closed sandbox",
		name,
		elapsed_ns < BRIEF_NS || strcmp(basename(name), "steam") == 0
			? "have handed over to a process that was already running (close that first), "
			: "");
}
