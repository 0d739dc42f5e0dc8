/*
 * A program or shared library: its build id, its functions and its unwinding rules.
 *
 * The file is untrusted. What is needed of it is read, never mapped, when the module is created, so
 * it may be truncated or replaced afterwards, and the module holds no descriptor. One module serves
 * every process that maps the file. An address here is an ELF address, as nm and addr2line have it.
 */
#pragma once

#include "format/base/buffer.h"
#include "record/unwind/library.h"
#include "record/unwind/names.h"

struct module;

/*
 * @fd is borrowed for the call. Separate debug files are looked for below the directory @root_fd,
 * which is the process's root or -1, and below our own root. @path is the file's as the process
 * sees it, or NULL. A file that is not ELF is an error; its code can be unwound without a module.
 */
struct module *module_create(struct unwind_library *library, int fd, int root_fd, const char *path,
			     struct error *err);
/* @image is a whole ELF file, and is copied. */
struct module *module_create_from_memory(struct unwind_library *library, struct bytes image,
					 struct error *err);
/* The recorder's own vDSO, which is that of every 64-bit process, but not of a 32-bit one. */
struct module *module_create_vdso(struct unwind_library *library, struct error *err);
void module_destroy(struct module *module);

/* Raw bytes, at most 64; empty if the file has none. */
struct bytes module_build_id(const struct module *module);
/* About how much memory the module holds, for a caller that keeps to a budget. */
size_t module_memory_bytes(const struct module *module);
/* The ELF address of a byte of the file. False if no executable segment holds it. */
bool module_address(const struct module *module, uint64_t file_offset, uint64_t *ret);
/*
 * Replaces @ret_name with the demangled name of the function that holds @address, and gives its
 * first address unless @ret_start is NULL. False if no symbol covers it. The name is untrusted
 * text of at most FUNCTION_NAME_MAX bytes. Demangling takes microseconds, so keep the result.
 */
bool module_function(const struct module *module, uint64_t address, struct buffer *ret_name,
		     uint64_t *ret_start);
