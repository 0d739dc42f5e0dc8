/* Finds the symbols that were stripped from a file, on this machine and never over a network. */
#pragma once

#include "record/unwind/elf_file.h"

/*
 * Opens the separate debug file, in the places where GDB looks, or returns -1. It must have @file's
 * build id, or else the checksum that @file gives. @root_fd and @path are as for module_create().
 */
int debug_file_open(const struct elf_file *file, const struct build_id *id, int root_fd,
		    const char *path);
/* Opens MiniDebugInfo, the compressed symbols that Fedora leaves in a file, or returns -1. */
int debug_file_open_embedded(const struct elf_file *file);
