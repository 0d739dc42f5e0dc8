/*
 * /proc/PID/task/TID/syscall ends with a sleeping thread's stack pointer and program counter. Its
 * other registers are unknown, so the stack is cut at a function that needs one of them.
 */
#include "record/stacks/probe.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>

#include "format/base/units.h"
#include "record/system/processes.h"

/* A thread has no pidfd on most kernels, so in a nested namespace its id is searched for. */
static pid_t tid_in_proc(struct pid_space ids, pid_t proc_pid, pid_t tid)
{
	tid_list tids = { 0 };
	struct error unused;
	pid_t found = ids.depth ? 0 : tid;

	if (!found && process_list_threads(ids.proc_fd, proc_pid, &tids, &unused) == 0)
		for (size_t i = 0; i < tids.count && !found; i++)
			found = pid_space_from_proc(ids, tids.items[i]) == tid ? tids.items[i] : 0;
	free(tids.items);
	return found;
}

static bool read_pointers(struct pid_space ids, const struct stack_event *sample, uint64_t *ret_sp,
			  uint64_t *ret_pc)
{
	pid_t pid = pid_space_to_proc(ids, sample->pid);
	char path[64], text[256];

	snprintf(path, sizeof(path), "%d/task/%d/syscall", pid, tid_in_proc(ids, pid, sample->tid));

	AUTO_CLOSE int fd = openat(ids.proc_fd, path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof(text));
	struct bytes words = bytes_trim((struct bytes){ text, (size_t)MAX(size, 0) });
	struct bytes sp = { 0 }, pc = { 0 };

	while (words.size) {
		sp = pc;
		pc = bytes_split(&words, ' ');
	}
	return units_parse_u64(sp, ret_sp) && units_parse_u64(pc, ret_pc) && *ret_sp;
}

bool probe_thread(struct pid_space ids, size_t stack_bytes, struct stack_event sample,
		  struct buffer *queue)
{
	uint64_t registers[STACK_MAX_REGISTERS], sp, pc;
	AUTO_FREE char *stack = malloc(stack_bytes);

	if (!stack || !read_pointers(ids, &sample, &sp, &pc))
		return false;

	/* The copy stops at the first page that is not mapped. */
	struct iovec to = { stack, stack_bytes };
	struct iovec from = { (void *)(uintptr_t)sp, stack_bytes }; // NOLINT(*-int-to-ptr)
	ssize_t size = process_vm_readv(sample.tid, &to, 1, &from, 1, 0);

	if (size <= 0)
		return false;
	stack_sample_set_registers(&sample.sample, sp, pc, registers);
	sample.sample.stack = (struct bytes){ stack, (size_t)size };
	stack_event_push(queue, &sample);
	return !queue->failed;
}
