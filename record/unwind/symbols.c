#include "record/unwind/symbols.h"

/* A search looks back past this many symbols that end too soon, for one that encloses them. */
#define MAX_ENCLOSED 8
/* A search compares this many names for one address. Linkers fold thousands of equal functions. */
#define MAX_ALIASES 64
#define MAX_COMPARED_BYTES 256
#define DIGIT_BITS 11

void symbols_deinit(struct symbols *symbols)
{
	free(symbols->all.items);
	buffer_deinit(&symbols->names);
}

/* Functions in assembly often have a size but no type. */
static bool is_function(const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
	       symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS && symbol->st_size &&
	       symbol->st_size <= UINT32_MAX;
}

bool symbols_add(struct symbols *symbols, const struct elf_file *file, const char *table_name)
{
	struct elf_section table, strings;

	if (!elf_file_find(file, table_name, &table) ||
	    !elf_file_section_at(file, table.header.sh_link, &strings))
		return false;

	Elf_Data *entries = file->library->elf_getdata(table.scn, NULL);
	struct bytes names = elf_file_read(file, &strings);
	size_t base = symbols->names.size;
	struct error ignored;
	GElf_Sym entry;

	if (!entries || !entries->d_buf || !names.size)
		return false;
	buffer_append(&symbols->names, names.data, names.size);
	buffer_append(&symbols->names, "", 1);
	if (symbols->names.failed)
		return false;
	for (int i = 0; file->library->gelf_getsym(entries, i, &entry); i++) {
		if (!is_function(&entry) || entry.st_name >= names.size ||
		    !names.data[entry.st_name])
			continue;

		struct symbol *symbol = ARRAY_PUSH(&symbols->all, &ignored);

		if (!symbol)
			break;
		symbol->start = entry.st_value;
		symbol->size = (uint32_t)entry.st_size;
		symbol->name = (base + entry.st_name) & INT32_MAX;
		symbol->local = GELF_ST_BIND(entry.st_info) == STB_LOCAL;
	}
	return true;
}

/* Samples wait while this runs, and a radix sort is several times as quick as qsort(). */
void symbols_sort(struct symbols *symbols)
{
	size_t count = symbols->all.count;
	struct symbol *from = symbols->all.items;
	struct symbol *to = count ? calloc(count, sizeof(*to)) : NULL;
	uint64_t varying = 0, mask = (1 << DIGIT_BITS) - 1;

	if (!to) {
		symbols->all.count = 0;
		return;
	}
	for (size_t i = 0; i < count; i++)
		varying |= from[i].start ^ from[0].start;
	for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		size_t next[(1 << DIGIT_BITS) + 1] = { 0 };
		struct symbol *sorted = to;

		for (size_t i = 0; i < count; i++)
			next[(from[i].start >> shift & mask) + 1]++;
		for (size_t i = 0; i < mask; i++)
			next[i + 1] += next[i];
		for (size_t i = 0; i < count; i++)
			to[next[from[i].start >> shift & mask]++] = from[i];
		to = from;
		from = sorted;
	}
	free(to);
	symbols->all.items = from;
	symbols->all.capacity = count;
}

const char *symbols_name(const struct symbols *symbols, const struct symbol *symbol)
{
	return symbols->names.data + symbol->name;
}

/* Lower is better: of "__GI___libc_malloc", "__libc_malloc" and "malloc", users know the last. */
static size_t obscurity(const struct symbols *symbols, const struct symbol *symbol)
{
	const char *name = symbols_name(symbols, symbol);
	size_t underscores = 0, length = 0;

	while (underscores < 3 && name[underscores] == '_')
		underscores++;
	while (length < MAX_COMPARED_BYTES - 1 && name[length] && name[length] != '@')
		length++;
	return ((size_t)symbol->local * 4 + underscores) * MAX_COMPARED_BYTES + length;
}

const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address)
{
	const struct symbol *all = symbols->all.items, *best = NULL;
	size_t low = 0, high = symbols->all.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t back = 1; back <= MIN(low, best ? MAX_ALIASES : MAX_ENCLOSED); back++) {
		const struct symbol *symbol = &all[low - back];

		if (best && symbol->start != best->start)
			break;
		if (address - symbol->start < symbol->size &&
		    (!best || obscurity(symbols, symbol) < obscurity(symbols, best)))
			best = symbol;
	}
	return best;
}
