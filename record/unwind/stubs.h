/* Rules for the PLT stubs that lead into other modules, which lld and arm64's linkers leave out. */
#pragma once

#include "record/unwind/elf_file.h"
#include "record/unwind/rule.h"

#define STUB_SECTIONS 4

struct stubs {
	struct {
		uint64_t address, size;
	} sections[STUB_SECTIONS];
	bool lazy; /* the first section has the code that calls the loader, and pushes for it */
};

struct stubs stubs_of_file(const struct elf_file *file);
/* Leaves @ret as it is if @address is in no stub. */
void stubs_rule(const struct stubs *stubs, const struct machine *machine, uint64_t address,
		struct rule *ret);
