/* perf_event_open(2) gives the layouts of the records, under "MMAP layout". */
#include "record/stacks/event.h"

#include <asm/perf_regs.h>

#include "format/base/cursor.h"
#include "record/unwind/unwind.h"

/* Every record but a sample ends with the pid, the tid and the time. */
#define TRAILER_BYTES 16
#define MAX_BORROWED 3
/* The dynamic loader moves the stack pointer up when it is run as a command, to drop arguments. */
#define BASE_MARGIN_BYTES 256

#if defined(__x86_64__) || defined(__i386__)
#define REGISTER_SP PERF_REG_X86_SP
#define REGISTER_PC PERF_REG_X86_IP
#elif defined(__aarch64__)
#define REGISTER_SP PERF_REG_ARM64_SP
#define REGISTER_PC PERF_REG_ARM64_PC
#else /* stacks are refused before any sample */
#define REGISTER_SP 0
#define REGISTER_PC 0
#endif

static bool read_id(struct cursor *c, pid_t *ret)
{
	uint64_t id = 0;
	bool found = cursor_uint(c, 4, &id);

	*ret = (pid_t)id;
	return found;
}

static bool read_origin(struct cursor *c, struct stack_event *ret)
{
	uint64_t ts_ns;

	if (!read_id(c, &ret->pid) || !read_id(c, &ret->tid) || !cursor_uint(c, 8, &ts_ns))
		return false;
	ret->ts_ns = (int64_t)MIN(ts_ns, RECORD_MAX_NS);
	return true;
}

static bool read_sample(struct cursor *c, struct stack_sample *ret)
{
	uint64_t register_bytes = 8 * (uint64_t)__builtin_popcountll(unwind_register_mask());
	uint64_t calls, reserved, real = 0;

	if (!cursor_uint(c, 8, &ret->weight) || !cursor_uint(c, 8, &calls) || calls > UINT16_MAX ||
	    !cursor_bytes(c, 8 * calls, &ret->kernel_calls) || !cursor_uint(c, 8, &ret->abi) ||
	    !cursor_bytes(c, ret->abi ? register_bytes : 0, &ret->registers) ||
	    !cursor_uint(c, 8, &reserved) || !cursor_bytes(c, reserved, &ret->stack) ||
	    (reserved && !cursor_uint(c, 8, &real)))
		return false;
	ret->stack.size = (size_t)MIN(real, reserved);
	return true;
}

static bool read_mapping(struct cursor *c, struct stack_mapping *ret)
{
	uint64_t size, major, minor;
	struct bytes unused;

	if (!cursor_bytes(c, 8, &unused) || !cursor_uint(c, 8, &ret->start) ||
	    !cursor_uint(c, 8, &size) || !cursor_uint(c, 8, &ret->file_offset) ||
	    !cursor_uint(c, 4, &major) || !cursor_uint(c, 4, &minor) ||
	    !cursor_uint(c, 8, &ret->inode) || !cursor_bytes(c, 16, &unused) ||
	    !cursor_string(c, &ret->path))
		return false;
	ret->end = ret->start + size;
	ret->major = (uint32_t)major;
	ret->minor = (uint32_t)minor;
	return ret->end > ret->start;
}

static enum stack_event_type read_other(const struct perf_record *record, struct cursor *c,
					struct stack_event *ret)
{
	uint64_t id, lost;

	switch (record->type) {
	case PERF_RECORD_MMAP2:
		return read_mapping(c, &ret->mapping) ? STACK_MAPPING : STACK_IGNORED;
	case PERF_RECORD_COMM:
		return record->misc & PERF_RECORD_MISC_COMM_EXEC ? STACK_EXEC : STACK_IGNORED;
	case PERF_RECORD_FORK:
		return read_id(c, &ret->pid) && read_id(c, &ret->parent) && ret->pid != ret->parent
			       ? STACK_FORK
			       : STACK_IGNORED;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
			return STACK_SWITCH_IN;
		return record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STACK_PREEMPTION
									  : STACK_SLEEP;
	case PERF_RECORD_LOST:
		if (!cursor_uint(c, 8, &id) || !cursor_uint(c, 8, &lost))
			return STACK_IGNORED;
		ret->lost = (int64_t)MIN(lost, INT64_MAX);
		return STACK_LOST;
	case PERF_RECORD_THROTTLE:
		return STACK_THROTTLE;
	default:
		return STACK_IGNORED;
	}
}

void stack_event_decode(const struct perf_record *record, struct stack_event *ret)
{
	struct cursor c = cursor_of(record->body, BYTE_ORDER == BIG_ENDIAN), trailer = c;

	*ret = (struct stack_event){ .type = STACK_IGNORED };
	if (record->type == PERF_RECORD_SAMPLE) {
		if (read_origin(&c, ret) && read_sample(&c, &ret->sample))
			ret->type = STACK_SAMPLE;
		ret->sample.in_kernel =
			(record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	} else if (record->body.size >= TRAILER_BYTES) {
		c.end = trailer.at = c.end - TRAILER_BYTES;
		if (read_origin(&trailer, ret))
			ret->type = read_other(record, &c, ret);
	}
}

static size_t place_of(unsigned perf_register)
{
	return (size_t)__builtin_popcountll(unwind_register_mask() &
					    ((UINT64_C(1) << perf_register) - 1));
}

void stack_sample_set_registers(struct stack_sample *sample, uint64_t sp, uint64_t pc,
				uint64_t storage[STACK_MAX_REGISTERS])
{
	size_t size = 8 * (size_t)__builtin_popcountll(unwind_register_mask());

	memset(storage, 0, size);
	storage[place_of(REGISTER_SP)] = sp;
	storage[place_of(REGISTER_PC)] = pc;
	sample->abi = sp > UINT32_MAX ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32;
	sample->registers = (struct bytes){ (const char *)storage, size };
}

void stack_sample_trim(struct stack_sample *sample, uint64_t base)
{
	size_t at = 8 * place_of(REGISTER_SP);

	if (at >= sample->registers.size)
		return;

	uint64_t sp = load_uint(sample->registers.data + at, 8, BYTE_ORDER == BIG_ENDIAN);

	if (sp <= base && base - sp + BASE_MARGIN_BYTES < sample->stack.size)
		sample->stack.size = (size_t)(base - sp + BASE_MARGIN_BYTES);
}

static size_t list_borrowed(struct stack_event *event, struct bytes *ret[MAX_BORROWED])
{
	if (event->type == STACK_MAPPING) {
		ret[0] = &event->mapping.path;
		return 1;
	}
	ret[0] = &event->sample.kernel_calls;
	ret[1] = &event->sample.registers;
	ret[2] = &event->sample.stack;
	return event->type == STACK_SAMPLE ? MAX_BORROWED : 0;
}

void stack_event_push(struct buffer *queue, const struct stack_event *event)
{
	struct stack_event copy = *event;
	struct bytes *borrowed[MAX_BORROWED];
	size_t count = list_borrowed(&copy, borrowed);

	buffer_append(queue, &copy, sizeof(copy));
	for (size_t i = 0; i < count; i++)
		buffer_append(queue, borrowed[i]->data, borrowed[i]->size);
}

bool stack_event_pop(const struct buffer *queue, size_t *position, struct stack_event *ret)
{
	struct bytes *borrowed[MAX_BORROWED];

	if (*position >= queue->size)
		return false;
	memcpy(ret, queue->data + *position, sizeof(*ret));
	*position += sizeof(*ret);

	size_t count = list_borrowed(ret, borrowed);

	for (size_t i = 0; i < count; i++) {
		borrowed[i]->data = queue->data + *position;
		*position += borrowed[i]->size;
	}
	return true;
}
