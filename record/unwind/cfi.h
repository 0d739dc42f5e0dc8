/* One section of call frame information, from which libdw derives the rule for an address. */
#pragma once

#include "record/unwind/elf_file.h"
#include "record/unwind/rule.h"

/* Zeroed, it has no rules. */
struct cfi {
	struct elf_file file;
	Dwarf *dwarf; /* for .debug_frame */
	Dwarf_CFI *table;
	size_t section_bytes;
};

/* These two leave @cfi without rules if the section is missing or damaged. @fd is borrowed. */
void cfi_init_eh_frame(struct cfi *cfi, const struct unwind_library *library, int fd);
void cfi_init_debug_frame(struct cfi *cfi, const struct unwind_library *library, int fd);
void cfi_deinit(struct cfi *cfi);
/* @ret has MAX_RULE_BYTES of room, and may point into @cfi afterwards. */
void cfi_rule(const struct cfi *cfi, const struct machine *machine, uint64_t address,
	      struct rule *ret);
