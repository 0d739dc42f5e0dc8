/*
 * Who each thread is. An input's own task records come first. Where they lack a thread, as when a
 * trace shows it as <...>, the scheduler's events give its name and atrace markers its process.
 */
#include <inttypes.h>
#include <stdio.h>

#include "analyze/model/run.h"

const char job_driver_name[] = "(driver)";

struct task {
	int64_t pid;
	const char *name;
	const char *stand_in; /* for the name of the process that it leads, such as "pid 4100" */
	bool name_is_recorded;
};

static struct task *obtain_task(struct run *run, int64_t tid, struct error *err)
{
	struct task *task = map_get(&run->tasks, (uint64_t)tid);

	if (!task && (task = map_obtain(&run->tasks, (uint64_t)tid, sizeof(*task), err)))
		task->pid = UNKNOWN;
	return task;
}

int run_observe_process(struct run *run, int64_t pid, struct error *err)
{
	char text[32];

	if (pid <= 0)
		return 0;

	struct task *leader = obtain_task(run, pid, err);
	if (!leader)
		return -1;
	if (leader->pid == UNKNOWN)
		leader->pid = pid;
	if (leader->name || leader->stand_in)
		return 0;
	snprintf(text, sizeof(text), "pid %" PRId64, pid);
	leader->stand_in = run_intern(run, bytes_of(text), err);
	return leader->stand_in ? 0 : -1;
}

int run_observe_task(struct run *run, const struct record_task *record, struct error *err)
{
	struct task *task = obtain_task(run, record->tid, err);

	if (!task ||
	    (record->name.size && run_intern_optional(run, record->name, &task->name, err) < 0))
		return -1;
	task->name_is_recorded |= record->name.size > 0;
	if (record->pid != UNKNOWN)
		task->pid = record->pid;
	return run_observe_process(run, record->pid, err);
}

int run_suggest_new_name(struct run *run, int64_t tid, struct bytes padded, struct error *err)
{
	struct bytes name = bytes_unpad(padded);

	if (tid <= 0 || !name.size || name.size > MAX_NAME_SIZE)
		return 0;

	struct task *task = obtain_task(run, tid, err);
	if (!task)
		return -1;
	if (padded.size == KERNEL_NAME_SIZE) {
		struct seen_name *seen = &run->seen_names[(uint64_t)tid % SEEN_NAMES];

		seen->tid = tid;
		memcpy(seen->padded, padded.data, KERNEL_NAME_SIZE);
	}
	if (task->name_is_recorded || (task->name && bytes_is(name, task->name)))
		return 0;
	return run_intern_optional(run, name, &task->name, err);
}

int run_suggest_process(struct run *run, int64_t tid, int64_t pid, struct error *err)
{
	if (tid <= 0 || pid <= 0)
		return 0;

	struct task *task = obtain_task(run, tid, err);
	if (!task || task->pid != UNKNOWN)
		return task ? 0 : -1;

	/* In a pid namespace, a program's own id may be that of a thread of another process. */
	const struct task *leader = map_get(&run->tasks, (uint64_t)pid);
	if (leader && leader->pid != UNKNOWN && leader->pid != pid)
		return 0;
	task->pid = pid;
	return run_observe_process(run, pid, err);
}

struct identity run_identify(const struct run *run, int64_t tid)
{
	const struct task *task = map_get(&run->tasks, (uint64_t)tid);

	if (!task)
		return (struct identity){ .pid = UNKNOWN, .tid = tid };
	if (task->pid == UNKNOWN)
		return (struct identity){ UNKNOWN, tid, task->name, task->name };

	const struct task *leader = map_get(&run->tasks, (uint64_t)task->pid);
	if (!leader)
		return (struct identity){ task->pid, tid, NULL, task->name };
	return (struct identity){ task->pid, tid, leader->name ? leader->name : leader->stand_in,
				  task->name };
}

const char *run_replace_stand_in(const struct run *run, int64_t pid, const char *name)
{
	const struct task *leader = map_get(&run->tasks, (uint64_t)pid);

	return leader && leader->stand_in == name && leader->name ? leader->name : name;
}
