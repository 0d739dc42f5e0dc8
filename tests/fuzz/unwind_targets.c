/* The fuzz target for what the unwinder reads of a recorded program. */
#include <linux/perf_event.h>

#include "record/unwind/unwind.h"
#include "tests/fuzz/targets.h"

#define CODE_BYTES 4096
#define STACK_ADDRESS 0x100000

static bool locate(void *module, struct unwind_frame *frame)
{
	if (module_address(module, frame->address, &frame->module_address))
		frame->module = module;
	return frame->address < CODE_BYTES;
}

/* Unwinds from all over the code, on a stack whose words point into the code and the stack. */
static void unwind_everywhere(struct module *module)
{
	AUTO(unwinder_deinit) struct unwinder unwinder = { 0 };
	AUTO_BUFFER struct buffer name = { 0 };
	uint64_t registers[33], stack[128], address;
	struct unwind_frame frames[8];
	struct unwind_sample sample = {
		.registers = { (char *)registers, sizeof(registers) },
		.stack = { (char *)stack, sizeof(stack) },
		.locate = locate,
		.context = module,
	};

	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		registers[i] = STACK_ADDRESS;
	for (size_t i = 0; i < ARRAY_SIZE(stack); i++)
		stack[i] = i % 2 ? i * 37 % CODE_BYTES : STACK_ADDRESS + 8 * i + 16;
	for (uint64_t pc = 0; pc < CODE_BYTES; pc += 13) {
		/* The program counter's place on x86 and on arm64. */
		registers[8] = registers[32] = pc;
		sample.abi = pc % 2 ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;

		size_t count = unwind_stack(&unwinder, &sample, frames, ARRAY_SIZE(frames)).count;

		REQUIRE(count >= 1 && count <= ARRAY_SIZE(frames) && frames[0].address == pc);
		if (module_address(module, pc, &address) &&
		    module_function(module, address, &name, NULL))
			REQUIRE(name.size <= FUNCTION_NAME_MAX);
	}
}

void fuzz_elf(struct bytes data)
{
	struct error err;
	struct unwind_library *library = unwind_library_create(&err);
	struct module *module = library ? module_create_from_memory(library, data, &err) : NULL;

	if (module)
		unwind_everywhere(module);
	module_destroy(module);
	unwind_library_destroy(library);
}
