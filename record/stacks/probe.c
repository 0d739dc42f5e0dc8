/*
 * /proc/PID/task/TID/syscall ends with a sleeping thread's stack pointer and program counter. Its
 * other registers are unknown, so the stack is cut at a function that needs one of them.
 */
#include "record/stacks/probe.h"

#include <asm/perf_regs.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>

#include "format/base/units.h"
#include "record/system/processes.h"
#include "record/unwind/unwind.h"

#if defined(__x86_64__) || defined(__i386__)
#define REGISTER_SP PERF_REG_X86_SP
#define REGISTER_PC PERF_REG_X86_IP
#elif defined(__aarch64__)
#define REGISTER_SP PERF_REG_ARM64_SP
#define REGISTER_PC PERF_REG_ARM64_PC
#else /* stacks are refused before any probe */
#define REGISTER_SP 0
#define REGISTER_PC 0
#endif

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

static size_t place_of(unsigned perf_register)
{
	return (size_t)__builtin_popcountll(unwind_register_mask() &
					    ((UINT64_C(1) << perf_register) - 1));
}

bool probe_thread(struct pid_space ids, size_t stack_bytes, struct stack_event sample,
		  struct buffer *queue)
{
	uint64_t registers[64] = { 0 }, sp, pc;
	AUTO_FREE char *stack = malloc(stack_bytes);

	if (!stack || !read_pointers(ids, &sample, &sp, &pc))
		return false;

	/* The copy stops at the first page that is not mapped. */
	struct iovec to = { stack, stack_bytes };
	struct iovec from = { (void *)(uintptr_t)sp, stack_bytes }; // NOLINT(*-int-to-ptr)
	ssize_t size = process_vm_readv(sample.tid, &to, 1, &from, 1, 0);

	if (size <= 0)
		return false;
	registers[place_of(REGISTER_SP)] = sp;
	registers[place_of(REGISTER_PC)] = pc;
	sample.sample.abi = sp > UINT32_MAX ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32;
	sample.sample.registers =
		(struct bytes){ (const char *)registers,
				8 * (size_t)__builtin_popcountll(unwind_register_mask()) };
	sample.sample.stack = (struct bytes){ stack, (size_t)size };
	stack_event_push(queue, &sample);
	return !queue->failed;
}
