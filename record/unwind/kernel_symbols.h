/* The names of the kernel's functions. */
#pragma once

#include "format/base/bytes.h"
#include "format/base/error.h"

struct kernel_symbols;

struct kernel_function {
	const char *name;
	const char *module; /* such as "amdgpu"; NULL for the kernel itself */
	uint64_t offset; /* from the function's start: unlike an address, it hides KASLR's shift */
};

/* @path is /proc/kallsyms. Fails, with the remedy, if it hides its addresses from this user. */
struct kernel_symbols *kernel_symbols_create(const char *path, struct error *err);
void kernel_symbols_destroy(struct kernel_symbols *symbols);
/* The strings live as long as @symbols. An address without a name must not reach the log. */
bool kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
			 struct kernel_function *ret);
