/* Splits -p's lists, and looks names up in /proc. */
#include "record/targets.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "format/base/file.h"
#include "format/base/spelling.h"
#include "format/base/text.h"
#include "format/base/units.h"
#include "record/system/processes.h"

/* The kernel cuts a process's name to this many bytes. */
#define SHORT_NAME_SIZE 15
#define MAX_SUGGESTIONS 3
#define MAX_LISTED 8

/* What a process may be called. The names borrow from the texts below them. */
struct identity {
	struct bytes short_name, first_word, executable;
	struct bytes script; /* the file whose name the short name is the start of, or empty */
	char stat[PROC_TEXT_SIZE], words[2 * PATH_MAX], link[PATH_MAX];
};

struct suggestion {
	size_t distance;
	char name[SPELLING_MAX_NAME + 1]; /* empty while the place is free */
};

struct search {
	struct bytes wanted;
	size_t matches;
	struct buffer listed;
	struct suggestion near[MAX_SUGGESTIONS]; /* nearest first */
};

static int add_pid(pid_list *pids, pid_t pid, struct error *err)
{
	for (size_t i = 0; i < pids->count; i++) {
		if (pids->items[i] == pid)
			return 0;
	}

	pid_t *item = ARRAY_PUSH(pids, err);

	if (!item)
		return -1;
	*item = pid;
	return 0;
}

/* False if the process has ended. */
static bool identify(int proc_fd, pid_t pid, struct identity *ret)
{
	struct proc_stat stat;
	char path[32];

	if (!process_read_stat(proc_fd, pid, ret->stat, &stat) ||
	    !process_runs(proc_fd, pid, &stat))
		return false;
	ret->short_name = stat.name;

	snprintf(path, sizeof(path), "%d/exe", pid);

	ssize_t size = readlinkat(proc_fd, path, ret->link, sizeof(ret->link));

	ret->executable = (struct bytes){ ret->link, (size_t)MAX(size, 0) };
	snprintf(path, sizeof(path), "%d/cmdline", pid);

	AUTO_CLOSE int fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);

	size = fd < 0 ? 0 : file_read_fully(fd, ret->words, sizeof(ret->words));

	struct bytes rest = { ret->words, (size_t)MAX(size, 0) };

	ret->first_word = bytes_split(&rest, '\0');
	ret->script = (struct bytes){ 0 };
	/* A script's path follows its interpreter, and the one argument that a #! line may give. */
	for (int i = 0; i < 2 && !ret->script.size; i++) {
		struct bytes word = bytes_split(&rest, '\0'), name = process_program_name(word);

		name.size = MIN(name.size, SHORT_NAME_SIZE);
		if (bytes_equal(name, stat.name))
			ret->script = word;
	}
	return true;
}

/* Windows ignores case, so a Wine program's name is spelt in several ways. */
static bool is_same_name(struct bytes a, struct bytes b)
{
	if (a.size == b.size && a.size > 4 && strncasecmp(a.data + a.size - 4, ".exe", 4) == 0)
		return strncasecmp(a.data, b.data, a.size) == 0;
	return bytes_equal(a, b);
}

static void consider(struct search *s, struct bytes name)
{
	struct suggestion new = { .distance = spelling_distance(s->wanted, name) };
	AUTO_FREE char *wanted = bytes_copy(s->wanted);
	size_t limit = spelling_limit(s->wanted);

	if (!wanted || !name.size || name.size > SPELLING_MAX_NAME)
		return;
	memcpy(new.name, name.data, name.size);
	/* A name that holds what was typed is near too, as Game.exe is to game. */
	if (new.distance >= limit && (s->wanted.size < 3 || !strcasestr(new.name, wanted)))
		return;
	for (size_t i = 0; i < MAX_SUGGESTIONS; i++)
		if (strcmp(s->near[i].name, new.name) == 0)
			return;
	for (size_t i = 0; i < MAX_SUGGESTIONS && new.name[0]; i++) {
		struct suggestion old = s->near[i];

		if (old.name[0] && old.distance <= new.distance)
			continue;
		s->near[i] = new;
		new = old;
	}
}

static bool matches(struct search *s, const struct identity *identity)
{
	const struct bytes paths[] = { identity->first_word, identity->executable,
				       identity->script };
	bool has_whole_name = false;

	if (is_same_name(s->wanted, identity->short_name))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		struct bytes name = process_program_name(paths[i]);

		if (is_same_name(s->wanted, name) || is_same_name(s->wanted, paths[i]))
			return true;
		consider(s, name);
		name.size = MIN(name.size, SHORT_NAME_SIZE);
		has_whole_name |= bytes_equal(name, identity->short_name);
	}
	if (!has_whole_name)
		consider(s, identity->short_name);
	return false;
}

static int search_processes(struct search *s, DIR *proc, pid_list *pids, struct error *err)
{
	struct pid_space ids = pid_space_of(dirfd(proc));
	char self[16] = "";

	if (readlinkat(dirfd(proc), "self", self, sizeof(self) - 1) < 0)
		self[0] = '\0';
	for (const struct dirent *entry; (entry = readdir(proc));) {
		struct identity identity;
		pid_t id;

		if (!proc_parse_id(entry->d_name, &id) || strcmp(entry->d_name, self) == 0)
			continue;

		pid_t pid = pid_space_from_proc(ids, id);

		/* Another namespace's process has no id that we could use. */
		if (!pid || pid_space_to_proc(ids, pid) != id ||
		    !identify(dirfd(proc), id, &identity) || !matches(s, &identity))
			continue;
		if (add_pid(pids, pid, err) < 0)
			return -1;
		if (++s->matches <= MAX_LISTED)
			buffer_printf(&s->listed, "%s%d", s->matches > 1 ? ", " : "", pid);
	}
	return 0;
}

static int refuse_name(const struct search *s, struct error *err)
{
	AUTO_BUFFER struct buffer near = { 0 };

	error_format(err, 0, "no process is named '%.*s'", BYTES_ARGS(s->wanted));
	for (size_t i = 0; i < MAX_SUGGESTIONS && s->near[i].name[0]; i++)
		buffer_printf(&near, "%s'%s'", i ? " or " : "", s->near[i].name);
	if (near.size)
		return error_remedy(err, "did you mean %s?", buffer_string(&near));
	return error_remedy(err, "start it first, or see ps -e for the names");
}

static int add_named(struct options *options, struct bytes name, struct error *err)
{
	AUTO_BUFFER struct buffer path = { 0 };
	struct search s = { .wanted = name };

	buffer_printf(&path, "%s/proc", options->sysroot);

	DIR *proc = opendir(buffer_string(&path));

	if (!proc)
		return error_errno(err, errno, "cannot open %s/proc", options->sysroot);

	int result = search_processes(&s, proc, &options->pids, err);

	closedir(proc);
	if (result == 0 && !s.matches)
		result = refuse_name(&s, err);
	else if (result == 0 && s.matches == 1)
		text_message("%.*s is process %s", BYTES_ARGS(name), buffer_string(&s.listed));
	else if (result == 0)
		text_message("%.*s is %zu processes: %s%s", BYTES_ARGS(name), s.matches,
			     buffer_string(&s.listed), s.matches > MAX_LISTED ? ", ..." : "");
	buffer_deinit(&s.listed);
	if (!options->process_name.size)
		options->process_name = name;
	return result;
}

static bool is_numbers(struct bytes text)
{
	uint64_t number;

	if (units_parse_u64(text, &number)) /* it may be hexadecimal */
		return true;
	for (size_t i = 0; i < text.size; i++)
		if ((text.data[i] < '0' || text.data[i] > '9') && !is_blank(text.data[i]))
			return false;
	return true;
}

/* Takes one id, or several between blanks, as pidof and pgrep print them. */
static int add_ids(pid_list *pids, struct bytes rest, struct error *err)
{
	do {
		struct bytes word = { rest.data, 0 };
		uint64_t pid;

		while (word.size < rest.size && !is_blank(word.data[word.size]))
			word.size++;
		if (!units_parse_u64(word, &pid) || pid == 0 || pid > INT_MAX)
			return error_set(err, "'%.*s' is neither a process id nor a name",
					 BYTES_ARGS(word));
		if (add_pid(pids, (pid_t)pid, err) < 0)
			return -1;
		rest = bytes_trim((struct bytes){ rest.data + word.size, rest.size - word.size });
	} while (rest.size);
	return 0;
}

int targets_resolve(struct options *options, struct error *err)
{
	bool looks_up = options->action == ACTION_RECORD || options->action == ACTION_CHECK;

	for (size_t i = 0; i < options->pid_lists.count; i++) {
		for (struct bytes rest = bytes_of(options->pid_lists.items[i]); rest.size;) {
			struct bytes word = bytes_trim(bytes_split(&rest, ','));

			if (is_numbers(word) ? add_ids(&options->pids, word, err) < 0
					     : looks_up && add_named(options, word, err) < 0)
				return error_context(err, "--pid");
		}
	}
	return 0;
}
