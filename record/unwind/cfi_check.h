/*
 * Keeps damaged call frame information from libdw. libdw keeps within the section, but it allocates
 * a row as wide as any register's number, and a copy for each remembered state, so a few bytes can
 * ask for gigabytes. One pass over the instructions bounds both.
 */
#pragma once

#include "record/unwind/elf_file.h"

struct cfi_sections {
	bool is_eh_frame;
	struct bytes frames;
	struct bytes index; /* .eh_frame_hdr, if there is one */
	uint64_t frames_address, index_address;
};

enum cfi_verdict {
	CFI_REFUSED,
	CFI_UNINDEXED, /* the frames are sound, but the index must not be used */
	CFI_INDEXED,
};

enum cfi_verdict cfi_check(const struct elf_file *file, const struct cfi_sections *sections);
