#include "record/unwind/stubs.h"

#define X86_STUB_BYTES 16
#define ARM64_HEADER_BYTES 32

struct stubs stubs_of_file(const struct elf_file *file)
{
	static const char *const names[STUB_SECTIONS] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	struct elf_section section;
	struct stubs stubs = { .lazy = elf_file_find(file, ".dynamic", &section) };

	for (size_t i = 0; i < STUB_SECTIONS; i++) {
		if (elf_file_find(file, names[i], &section)) {
			stubs.sections[i].address = section.header.sh_addr;
			stubs.sections[i].size = section.header.sh_size;
		}
	}
	return stubs;
}

/* Only a function's first call runs the instructions of .plt that this leaves out. */
static bool has_pushed_nothing(const struct machine *machine, uint64_t offset)
{
	if (machine->elf_machine == EM_AARCH64)
		return !offset || offset >= ARM64_HEADER_BYTES;
	return offset && offset % X86_STUB_BYTES == 0;
}

void stubs_rule(const struct stubs *stubs, const struct machine *machine, uint64_t address,
		struct rule *ret)
{
	for (size_t i = 0; i < STUB_SECTIONS; i++) {
		uint64_t offset = address - stubs->sections[i].address;

		if (offset >= stubs->sections[i].size)
			continue;
		*ret = (struct rule){
			.kind = i || !stubs->lazy || has_pushed_nothing(machine, offset)
					? RULE_CALL
					: RULE_UNUSABLE,
			.return_column = machine->link,
			.cfa = { .kind = PLACE_REGISTER, .base = machine->sp },
		};
		if (machine->link == machine->pc) {
			ret->cfa.offset = machine->word_size;
			ret->places[ret->count++] = (struct place){ .kind = PLACE_SAVED,
								    .target = machine->pc,
								    .offset = -ret->cfa.offset };
		}
	}
}
