/*
 * An event has a thread's id and nothing more. Processes come from the process tree, which may lie
 * anywhere in the file, and from task_newtask. The tree's names were read from /proc at some later
 * time, so they serve only for threads that no event names.
 */
#include "analyze/input/perfetto/tasks.h"

#define NAME_SIZE 15 /* as the kernel cuts it */
#define CLONE_THREAD_FLAG 0x10000
#define MAX_TASKS (1 << 22)
#define MAX_ANCESTORS 64

enum {
	TREE_PROCESS = 1,
	TREE_THREAD = 2
};
enum {
	PROCESS_PID = 1,
	PROCESS_ARGUMENT = 3
};
enum {
	THREAD_TID = 1,
	THREAD_NAME = 2,
	THREAD_PID = 3
};

/* Where a name came from, worst first. */
enum origin {
	FROM_NOWHERE,
	FROM_CREATOR,
	FROM_COMMAND,
	FROM_TREE,
	FROM_EVENT
};

struct task {
	int64_t tid, pid;
	int64_t creator_tid; /* of the thread in the same process that made it */
	enum origin origin;
	int64_t named_ns;
	bool draws; /* once listed, a main thread stands for its process */
	char name[NAME_SIZE + 1];
};

/* The events that name threads. Where one has two names, the second is the later. */
static const struct naming_event {
	const char *event;
	struct {
		const char *tid, *name;
	} fields[2];
} naming_events[] = {
	{ "sched_switch", { { "prev_pid", "prev_comm" }, { "next_pid", "next_comm" } } },
	{ "sched_waking", { { "pid", "comm" } } },
	{ "sched_wakeup", { { "pid", "comm" } } },
	{ "task_rename", { { "pid", "oldcomm" }, { "pid", "newcomm" } } },
};

static struct task *obtain(struct map *tasks, int64_t tid, struct error *err)
{
	struct task *task = map_obtain(tasks, (uint64_t)tid, sizeof(*task), err);

	if (tasks->count > MAX_TASKS) {
		error_set(err, "it has more than the limit of %d threads; record for less time",
			  MAX_TASKS);
		return NULL;
	}
	if (task && !task->tid)
		*task = (struct task){ .tid = tid, .pid = UNKNOWN, .creator_tid = UNKNOWN };
	return task;
}

static struct bytes cut_name(struct bytes name)
{
	return bytes_unpad((struct bytes){ name.data, MIN(name.size, NAME_SIZE) });
}

static void set_name(struct task *task, struct bytes name)
{
	name = cut_name(name);
	memcpy(task->name, name.data, name.size);
	task->name[name.size] = '\0';
}

/* Keeps the first process, and the earliest name from the best origin. */
static int offer(struct map *tasks, struct record_task seen, enum origin origin, int64_t ts_ns,
		 struct error *err)
{
	if (seen.tid <= 0)
		return 0;

	struct task *task = obtain(tasks, seen.tid, err);

	if (!task)
		return -1;
	if (task->pid == UNKNOWN && seen.pid > 0)
		task->pid = seen.pid;
	if (seen.name.size &&
	    (origin > task->origin || (origin == task->origin && ts_ns < task->named_ns))) {
		set_name(task, seen.name);
		task->origin = origin;
		task->named_ns = ts_ns;
	}
	return 0;
}

/* A kernel thread's name, such as kworker/0:1, has a slash but is no path. */
static struct bytes program_name(struct bytes argument)
{
	const char *slash = argument.size && (argument.data[0] == '/' || argument.data[0] == '.')
				    ? memrchr(argument.data, '/', argument.size)
				    : NULL;

	return slash ? (struct bytes){ slash + 1,
				       (size_t)(argument.data + argument.size - slash - 1) }
		     : argument;
}

int pftrace_tasks_take_tree(struct map *tasks, struct bytes tree, struct error *err)
{
	struct wire_field entry;

	wire_for_each(tree, entry) {
		struct record_task seen = { .tid = UNKNOWN };

		if (entry.id == TREE_PROCESS) {
			seen.tid = seen.pid = wire_pid(wire_find(entry.bytes, PROCESS_PID));
			seen.name = program_name(wire_find(entry.bytes, PROCESS_ARGUMENT).bytes);
		} else if (entry.id == TREE_THREAD) {
			seen.tid = wire_pid(wire_find(entry.bytes, THREAD_TID));
			seen.pid = wire_pid(wire_find(entry.bytes, THREAD_PID));
			seen.name = wire_find(entry.bytes, THREAD_NAME).bytes;
		}
		if (offer(tasks, seen, entry.id == TREE_THREAD ? FROM_TREE : FROM_COMMAND, 0, err) <
		    0)
			return -1;
	}
	return 0;
}

static struct record_task read_thread(const struct text_event *event, const char *tid_field,
				      const char *name_field)
{
	const struct text_field *tid = pftrace_event_field(event, tid_field);
	const struct text_field *name = pftrace_event_field(event, name_field);

	if (!tid || !name || tid->number > INT32_MAX)
		return (struct record_task){ .tid = UNKNOWN, .pid = UNKNOWN };
	return (struct record_task){ (int64_t)tid->number, UNKNOWN, cut_name(name->string) };
}

/* Returns how many threads @event names. */
static size_t read_names(const struct text_event *event, struct record_task ret[static 2])
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(naming_events); i++) {
		const struct naming_event *known = &naming_events[i];

		if (!bytes_is(event->name, known->event))
			continue;
		for (; count < 2 && known->fields[count].tid; count++)
			ret[count] = read_thread(event, known->fields[count].tid,
						 known->fields[count].name);
		break;
	}
	return count;
}

/* The process is UNKNOWN if the new thread joins that of its creator. */
static bool read_birth(const struct text_event *event, struct record_task *ret)
{
	if (!bytes_is(event->name, "task_newtask"))
		return false;

	const struct text_field *flags = pftrace_event_field(event, "clone_flags");

	*ret = read_thread(event, "pid", "comm");
	if (flags && !(flags->number & CLONE_THREAD_FLAG))
		ret->pid = ret->tid;
	return flags && ret->tid > 0;
}

int pftrace_tasks_survey(struct map *tasks, const struct pftrace_event *event, struct error *err)
{
	struct record_task seen[2];
	size_t count = read_names(&event->content, seen);

	for (size_t i = 0; i < count; i++)
		if (offer(tasks, seen[i], FROM_EVENT, event->ts_ns, err) < 0)
			return -1;
	if (!read_birth(&event->content, seen))
		return 0;

	struct task *task = obtain(tasks, seen->tid, err);

	if (!task)
		return -1;
	if (seen->pid == UNKNOWN)
		task->creator_tid = event->tid;
	return offer(tasks, *seen, FROM_CREATOR, event->ts_ns, err);
}

int pftrace_tasks_see_drawing(struct map *tasks, int64_t tid, struct error *err)
{
	if (tid <= 0)
		return 0;

	struct task *task = obtain(tasks, tid, err);

	if (task)
		task->draws = true;
	return task ? 0 : -1;
}

bool pftrace_tasks_process_draws(const struct map *tasks, int64_t pid)
{
	const struct task *leader = map_get(tasks, (uint64_t)pid);

	return leader && leader->draws;
}

static int64_t process_of(const struct map *tasks, const struct task *task)
{
	for (int i = 0; task && task->pid == UNKNOWN && i < MAX_ANCESTORS; i++)
		task = map_get(tasks, (uint64_t)task->creator_tid);
	return task ? task->pid : UNKNOWN;
}

int pftrace_tasks_list(struct map *tasks, record_list *out, struct error *err)
{
	struct task *task;

	map_for_each(tasks, task) {
		task->pid = process_of(tasks, task);

		struct task *leader = map_get(tasks, (uint64_t)task->pid);
		struct record_task first = { task->tid, task->pid, bytes_of(task->name) };

		if (leader)
			leader->draws |= task->draws;
		if (record_list_append(out, (struct record){ RECORD_TASK, .task = first }, err) < 0)
			return -1;
	}
	return 0;
}

int pftrace_tasks_follow(struct map *tasks, const struct pftrace_event *event, record_list *out,
			 struct error *err)
{
	struct record_task seen[2];
	size_t count = read_names(&event->content, seen);

	/* An id may be used again, in another process. */
	if (read_birth(&event->content, seen)) {
		if (seen->pid == UNKNOWN)
			seen->pid = process_of(tasks, map_get(tasks, (uint64_t)event->tid));
		seen->name = (struct bytes){ 0 };
		count = 1;
	}
	for (size_t i = 0; i < count; i++) {
		struct task *task = map_get(tasks, (uint64_t)seen[i].tid);

		if (!task || (seen[i].pid == UNKNOWN &&
			      (!seen[i].name.size || bytes_is(seen[i].name, task->name))))
			continue;
		if (seen[i].name.size)
			set_name(task, seen[i].name);
		else
			task->pid = seen[i].pid;
		if (record_list_append(
			    out, (struct record){ RECORD_TASK, event->ts_ns, .task = seen[i] },
			    err) < 0)
			return -1;
	}
	return 0;
}
