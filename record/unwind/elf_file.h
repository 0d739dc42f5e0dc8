/* An untrusted ELF file, read through libelf with a limit on every size. */
#pragma once

#include "format/base/bytes.h"
#include "format/base/error.h"
#include "record/unwind/functions.h"

/* A larger section is ignored. */
#define MAX_SECTION_BYTES (UINT64_C(256) << 20)

/* What libelf has read stays in memory until the end, so each job opens the file for itself. */
struct elf_file {
	const struct unwind_library *library;
	Elf *elf;
	GElf_Ehdr header;
	struct bytes section_names;
};

struct elf_section {
	Elf_Scn *scn;
	GElf_Shdr header;
};

struct build_id {
	char data[64];
	size_t size;
};

/* @fd is borrowed. After a failure, @file need not be ended, but may be. */
bool elf_file_init(struct elf_file *file, const struct unwind_library *library, int fd);
void elf_file_deinit(struct elf_file *file);
/* The first section of that name, if it has contents. */
bool elf_file_find(const struct elf_file *file, const char *name, struct elf_section *ret);
bool elf_file_section_at(const struct elf_file *file, size_t index, struct elf_section *ret);
/* A section's bytes as they are in the file, or none. They live as long as @file. */
struct bytes elf_file_read(const struct elf_file *file, const struct elf_section *section);
struct build_id elf_file_build_id(const struct elf_file *file);
/* A descriptor that holds a copy of @image, or -1. */
int elf_file_from_memory(struct bytes image, struct error *err);
