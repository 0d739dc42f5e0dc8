/* Finds the recorder's children and theirs in the real /proc, whatever --sysroot says. */
#include "record/system/descendants.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>

#include "format/base/file.h"
#include "format/base/units.h"

/* Room for every possible pid. */
#define MAX_CHILDREN_TEXT (32 << 20)

/* A process, under /proc's ids. */
struct relative {
	pid_t pid;
	pid_t parent;
};

typedef ARRAY(struct relative) relative_list;

static int by_parent(const void *left, const void *right)
{
	const struct relative *a = left, *b = right;

	return a->parent != b->parent ? a->parent - b->parent : a->pid - b->pid;
}

static int push_pid(tid_list *list, pid_t pid, struct error *err)
{
	pid_t *item = ARRAY_PUSH(list, err);

	if (!item)
		return -1;
	*item = pid;
	return 0;
}

/* Gives every process, sorted by parent. */
static int list_everyone(struct descendants *d, relative_list *ret, struct error *err)
{
	rewinddir(d->proc);
	for (const struct dirent *entry; (entry = readdir(d->proc));) {
		char text[PROC_TEXT_SIZE];
		struct proc_stat stat;
		pid_t pid;

		if (!proc_parse_id(entry->d_name, &pid) ||
		    !process_read_stat(dirfd(d->proc), pid, text, &stat))
			continue;

		struct relative *item = ARRAY_PUSH(ret, err);

		if (!item)
			return -1;
		*item = (struct relative){ pid, (pid_t)stat.parent };
	}
	if (ret->count)
		qsort(ret->items, ret->count, sizeof(*ret->items), by_parent);
	return 0;
}

static int add_children_of(const relative_list *everyone, pid_t parent, tid_list *ret,
			   struct error *err)
{
	size_t low = 0;

	for (size_t high = everyone->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (everyone->items[middle].parent < parent)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < everyone->count && everyone->items[low].parent == parent; low++)
		if (push_pid(ret, everyone->items[low].pid, err) < 0)
			return -1;
	return 0;
}

/*
 * Replaces @ret with /proc's ids for the recorder's children, ended ones included. Orphans go to
 * the main thread. Its list needs CONFIG_PROC_CHILDREN, and is exact while no child is reaped.
 */
static int list_children(struct descendants *d, tid_list *ret, struct error *err)
{
	pid_t self = pid_space_to_proc(d->ids, getpid());
	AUTO_BUFFER struct buffer text = { 0 };
	char path[48];
	uint64_t pid;

	ret->count = 0;
	snprintf(path, sizeof(path), "self/task/%d/children", self);
	if (file_load(dirfd(d->proc), path, MAX_CHILDREN_TEXT, &text, err) < 0) {
		relative_list everyone = { 0 };
		int result = list_everyone(d, &everyone, err) < 0
				     ? -1
				     : add_children_of(&everyone, self, ret, err);

		free(everyone.items);
		return result;
	}
	for (struct bytes rest = buffer_bytes(&text);
	     units_parse_u64(bytes_split(&rest, ' '), &pid);)
		if (push_pid(ret, (pid_t)pid, err) < 0)
			return -1;
	return 0;
}

int descendants_init(struct descendants *d, pid_t command, struct error *err)
{
	*d = (struct descendants){ .proc = opendir("/proc") };
	if (!d->proc)
		return 0;
	d->ids = pid_space_of(dirfd(d->proc));
	if (faccessat(dirfd(d->proc), "self/stat", F_OK, 0) < 0 ||
	    !pid_space_to_proc(d->ids, getpid())) {
		closedir(take_pointer(&d->proc));
		return 0;
	}
	if (list_children(d, &d->unrelated, err) < 0)
		return -1;
	for (size_t i = 0; i < d->unrelated.count; i++) {
		pid_t pid = pid_space_from_proc(d->ids, d->unrelated.items[i]);

		d->unrelated.items[i] = pid == command ? 0 : pid;
	}
	return 0;
}

void descendants_deinit(struct descendants *d)
{
	if (d->proc)
		closedir(d->proc);
	free(d->unrelated.items);
	*d = (struct descendants){ 0 };
}

pid_t child_peek_ended(pid_t pid)
{
	siginfo_t info = { 0 };

	return waitid(pid ? P_PID : P_ALL, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0
		       ? info.si_pid
		       : 0;
}

static pid_t *find_unrelated(struct descendants *d, pid_t child)
{
	for (size_t i = 0; i < d->unrelated.count; i++)
		if (d->unrelated.items[i] == child)
			return &d->unrelated.items[i];
	return NULL;
}

/* Fills in @ret for /proc's process @id, and returns whether it still runs. */
static bool describe(struct descendants *d, pid_t id, struct descendant *ret)
{
	char text[PROC_TEXT_SIZE];
	struct proc_stat stat;

	*ret = (struct descendant){ .pid = pid_space_from_proc(d->ids, id) };
	if (!ret->pid || !process_read_stat(dirfd(d->proc), id, text, &stat))
		return false;
	snprintf(ret->name, sizeof(ret->name), "%.*s", BYTES_ARGS(stat.name));
	return process_runs(dirfd(d->proc), id, &stat);
}

bool descendants_take(struct descendants *d, pid_t child, struct descendant *ret)
{
	pid_t *unrelated = find_unrelated(d, child);

	if (unrelated)
		*unrelated = 0; /* a descendant may get its pid next */
	if (unrelated || !d->proc)
		return false;
	describe(d, pid_space_to_proc(d->ids, child), ret);
	return true;
}

/*
 * A child may fork and end between the listing and the look at it. Its orphan is ours before it
 * counts as ended, so the answer is no only once a second listing has nothing new.
 */
bool descendants_remain(struct descendants *d)
{
	tid_list children = { 0 };
	bool remain = false;
	struct error ignored;

	for (size_t seen = 0; d->proc && !remain; seen = children.count) {
		if (list_children(d, &children, &ignored) < 0 || children.count == seen)
			break;
		for (size_t i = 0; i < children.count && !remain; i++) {
			pid_t pid = pid_space_from_proc(d->ids, children.items[i]);

			remain = pid && !find_unrelated(d, pid) && !child_peek_ended(pid);
		}
	}
	free(children.items);
	return remain;
}

static int walk(struct descendants *d, const relative_list *everyone, tid_list *queue,
		descendant_list *ret, struct error *err)
{
	if (add_children_of(everyone, pid_space_to_proc(d->ids, getpid()), queue, err) < 0)
		return -1;
	/* The listing is no snapshot, so reused pids could make a cycle of it. */
	for (size_t i = 0; i < MIN(queue->count, everyone->count); i++) {
		struct descendant found;
		bool runs = describe(d, queue->items[i], &found);

		if (found.pid && find_unrelated(d, found.pid))
			continue;
		if (add_children_of(everyone, queue->items[i], queue, err) < 0)
			return -1;
		if (!runs)
			continue;

		struct descendant *item = ARRAY_PUSH(ret, err);

		if (!item)
			return -1;
		*item = found;
	}
	return 0;
}

descendant_list descendants_list(struct descendants *d)
{
	descendant_list found = { 0 };
	relative_list everyone = { 0 };
	tid_list queue = { 0 };
	struct error ignored; /* without memory, those found so far are still of use */

	if (descendants_remain(d) && list_everyone(d, &everyone, &ignored) == 0)
		walk(d, &everyone, &queue, &found, &ignored);
	free(everyone.items);
	free(queue.items);
	return found;
}
