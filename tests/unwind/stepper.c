/*
 * Runs a program one instruction at a time, and prints its stack whenever that has changed, as
 * "outer;inner". A stack that was cut begins with "CUT", and a function without a name is "?".
 *
 *     stepper PROGRAM ROOT [COUNT]
 *
 * It steps from the program's first SIGSTOP to its second, or through its first COUNT instructions.
 * ROOT stands for the process's root in the search for debug files.
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "record/unwind/unwind.h"

struct mapping {
	uint64_t start, end, offset;
	struct module *module;
};

struct process {
	pid_t pid;
	int memory_fd;
	struct mapping mappings[32];
	size_t count;
};

static struct module *open_module(struct unwind_library *library, const struct process *process,
				  const struct mapping *mapping, int root_fd, const char *path)
{
	struct error error;

	if (strcmp(path, "[vdso]") != 0) {
		AUTO_CLOSE int fd = open(path, O_RDONLY);

		return module_create(library, fd, root_fd, path, &error);
	}
	if (mapping->start > UINT32_MAX)
		return module_create_vdso(library, &error);

	char image[32768];
	size_t size = MIN(sizeof(image), mapping->end - mapping->start);

	if (pread(process->memory_fd, image, size, (off_t)mapping->start) < 0)
		err(1, "cannot read the vDSO");
	return module_create_from_memory(library, (struct bytes){ image, size }, &error);
}

static void read_mappings(struct process *process, struct unwind_library *library, int root_fd)
{
	char line[4400];

	(void)snprintf(line, sizeof(line), "/proc/%d/mem", process->pid);
	process->memory_fd = open(line, O_RDONLY);
	(void)snprintf(line, sizeof(line), "/proc/%d/maps", process->pid);

	FILE *maps = fopen(line, "r");

	if (!maps)
		err(1, "%s", line);
	while (process->count < ARRAY_SIZE(process->mappings) && fgets(line, sizeof(line), maps)) {
		struct mapping *mapping = &process->mappings[process->count];
		char *at;

		line[strcspn(line, "\n")] = '\0';
		mapping->start = strtoull(line, &at, 16);
		mapping->end = strtoull(at + 1, &at, 16);
		if (at[3] != 'x')
			continue;
		mapping->offset = strtoull(at + 6, &at, 16);
		mapping->module =
			open_module(library, process, mapping, root_fd, at + strcspn(at, "/["));
		process->count++;
	}
	(void)fclose(maps);
}

static bool locate(void *context, struct unwind_frame *frame)
{
	const struct process *process = context;

	for (const struct mapping *m = process->mappings; m < process->mappings + process->count;
	     m++) {
		if (frame->address < m->start || frame->address >= m->end)
			continue;
		if (m->module && module_address(m->module, frame->address - m->start + m->offset,
						&frame->module_address))
			frame->module = m->module;
		return true;
	}
	return false;
}

/* Lays the registers out as a sample does, and returns the stack pointer. */
static uint64_t read_registers(pid_t pid, struct unwind_sample *sample, uint64_t *out)
{
	uint64_t raw[64] = { 0 };
	struct iovec vector = { raw, sizeof(raw) };

	if (ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &vector) < 0)
		err(1, "cannot read the registers");
	sample->abi = PERF_SAMPLE_REGS_ABI_64;
#ifdef __x86_64__
	/* Places in the kernel's user_regs_struct, for 64-bit and for 32-bit processes. */
	static const uint8_t wide[] = { 10, 5, 11, 12, 13, 14, 4, 19, 16, 9, 8, 7, 6, 3, 2, 1, 0 };
	static const uint8_t narrow[] = { 6, 0, 1, 2, 3, 4, 5, 15, 12 };

	for (size_t i = 0; i < ARRAY_SIZE(wide); i++)
		out[i] = raw[wide[i]];
	for (size_t i = 0; vector.iov_len == 68 && i < ARRAY_SIZE(narrow); i++) {
		out[i] = (uint32_t)(raw[narrow[i] / 2] >> narrow[i] % 2 * 32);
		sample->abi = PERF_SAMPLE_REGS_ABI_32;
	}
	return out[7];
#else
	memcpy(out, raw, 33 * sizeof(*out));
	return out[31];
#endif
}

static void describe(struct process *process, struct unwinder *unwinder, struct buffer *out)
{
	uint64_t registers[33];
	char stack[32768];
	struct unwind_sample sample = { .locate = locate, .context = process };
	uint64_t sp = read_registers(process->pid, &sample, registers);
	ssize_t size = pread(process->memory_fd, stack, sizeof(stack), (off_t)sp);
	struct unwind_frame frames[64];
	AUTO_BUFFER struct buffer name = { 0 };

	sample.registers =
		(struct bytes){ (char *)registers,
				8 * (size_t)__builtin_popcountll(unwind_register_mask()) };
	sample.stack = (struct bytes){ stack, (size_t)MAX(size, 0) };

	struct unwind_result result = unwind_stack(unwinder, &sample, frames, ARRAY_SIZE(frames));

	out->size = 0;
	buffer_printf(out, "%s", result.cut ? "CUT;" : "");
	for (size_t i = result.count; i--;) {
		bool named =
			frames[i].module &&
			module_function(frames[i].module, frames[i].module_address, &name, NULL);

		buffer_printf(out, "%s%s", named ? buffer_string(&name) : "?", i ? ";" : "");
	}
}

/* Returns the signal that stopped the process again. */
static int resume(pid_t pid, enum __ptrace_request how, long signal)
{
	int status;

	if (ptrace(how, pid, 0, signal) < 0 || waitpid(pid, &status, 0) < 0 || !WIFSTOPPED(status))
		errx(1, "the program has ended");
	return WSTOPSIG(status);
}

static void trace(struct process *process, long count)
{
	AUTO(unwinder_deinit) struct unwinder unwinder = { 0 };
	AUTO_BUFFER struct buffer stack = { 0 };
	AUTO_BUFFER struct buffer last = { 0 };

	for (int signal = 0; signal != SIGSTOP && count--;) {
		describe(process, &unwinder, &stack);
		if (!bytes_equal(buffer_bytes(&stack), buffer_bytes(&last)))
			puts(buffer_string(&stack));
		last.size = 0;
		buffer_append(&last, stack.data, stack.size);
		signal = resume(process->pid, PTRACE_SINGLESTEP, signal == SIGTRAP ? 0 : signal);
	}
}

int main(int argc, char **argv)
{
	struct error error;
	struct unwind_library *library = unwind_library_create(&error);

	if (!library || argc < 3)
		errx(77, "%s", library ? "usage: stepper PROGRAM ROOT [COUNT]" : error.text);

	struct process process = { .pid = fork() };
	AUTO_CLOSE int root_fd = open(argv[2], O_PATH);
	int status;

	if (!process.pid) {
		if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
			execl(argv[1], argv[1], NULL);
		_exit(1);
	}
	if (waitpid(process.pid, &status, 0) < 0 || !WIFSTOPPED(status))
		errx(77, "cannot run %s under ptrace", argv[1]);
	ptrace(PTRACE_SETOPTIONS, process.pid, 0, PTRACE_O_EXITKILL);
	if (argc == 3)
		resume(process.pid, PTRACE_CONT, 0);
	read_mappings(&process, library, root_fd);
	trace(&process, argc == 3 ? -1 : strtol(argv[3], NULL, 10));
	for (size_t i = 0; i < process.count; i++)
		module_destroy(process.mappings[i].module);
	unwind_library_destroy(library);
	return 0;
}
