/* The functions of one module, gathered from any number of symbol tables. */
#pragma once

#include "format/base/buffer.h"
#include "record/unwind/elf_file.h"

struct symbol {
	uint64_t start;
	uint32_t size;
	uint32_t name : 31; /* an offset in `names` */
	uint32_t local : 1;
};

/* Zeroed, it is empty. */
struct symbols {
	ARRAY(struct symbol) all;
	struct buffer names;
};

void symbols_deinit(struct symbols *symbols);
/* Adds the functions of the table with that name. False if there is none that can be read. */
bool symbols_add(struct symbols *symbols, const struct elf_file *file, const char *table_name);
/* Call this after the last table, and before any search. */
void symbols_sort(struct symbols *symbols);
/* The symbol whose size covers @address, or NULL. */
const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address);
const char *symbols_name(const struct symbols *symbols, const struct symbol *symbol);
