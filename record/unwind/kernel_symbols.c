/* The list gives no sizes, so a function ends where the next symbol of its module begins. */
#include "record/unwind/kernel_symbols.h"

#include <errno.h>
#include <stdio.h>

#include "record/unwind/names.h"

#define NO_NAME 0
/* Beyond this gap lies code that was loaded after the list was read. */
#define MAX_FUNCTION_BYTES (128 << 10)
#define PAGE_BYTES 4096

struct kernel_symbol {
	uint64_t start;
	uint32_t name, module; /* offsets in `names`; data and end markers have NO_NAME */
};

struct kernel_symbols {
	ARRAY(struct kernel_symbol) all;
	struct buffer names;
	uint32_t last_module;
};

static uint32_t add_name(struct kernel_symbols *symbols, struct bytes name)
{
	uint32_t offset = (uint32_t)symbols->names.size;

	buffer_append(&symbols->names, name.data, name.size);
	buffer_append(&symbols->names, "", 1);
	return symbols->names.failed ? NO_NAME : offset;
}

static bool is_function(char type, struct bytes name)
{
	return (type == 't' || type == 'T' || type == 'w' || type == 'W') && name.size &&
	       !bytes_is(name, "_etext") && !bytes_is(name, "_einittext") &&
	       !bytes_consume(&name, "__pfx_");
}

/* "ffffffffc0a01000 t amdgpu_cs_ioctl\t[amdgpu]" */
static int add_line(struct kernel_symbols *symbols, const char *line, struct buffer *scratch,
		    struct error *err)
{
	char *end;
	uint64_t start = strtoull(line, &end, 16);
	struct bytes rest = bytes_trim(bytes_of(end)), type = bytes_split(&rest, ' ');
	struct bytes name = bytes_split(&rest, '\t');

	/* arm64's "$x" and "$d" mark code and data within a function. */
	if (!start || type.size != 1 || !name.size || name.data[0] == '$')
		return 0;

	struct kernel_symbol *symbol = ARRAY_PUSH(&symbols->all, err);

	if (!symbol)
		return -1;
	symbol->start = start;
	if (is_function(type.data[0], name)) {
		function_name(name, scratch);
		symbol->name = add_name(symbols, buffer_bytes(scratch));
	}
	if (bytes_consume(&rest, "[")) {
		struct bytes module = bytes_split(&rest, ']');

		if (!bytes_is(module, symbols->names.data + symbols->last_module))
			symbols->last_module = add_name(symbols, module);
		symbol->module = symbols->last_module;
	}
	return buffer_check(&symbols->names, err);
}

/* Of the symbols at one address, a search takes the last: the function that was listed last. */
static int compare_symbols(const void *first, const void *second)
{
	const struct kernel_symbol *a = first, *b = second;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->name > b->name) - (a->name < b->name);
}

static int read_symbols(struct kernel_symbols *symbols, const char *path, struct error *err)
{
	FILE *file = fopen(path, "re");

	if (!file)
		return error_errno(err, errno, "cannot open %s", path);

	AUTO_BUFFER struct buffer scratch = { 0 };
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	add_name(symbols, bytes_of(""));

	int status = buffer_check(&symbols->names, err);

	while (status == 0 && getline(&line, &capacity, file) > 0)
		status = add_line(symbols, line, &scratch, err);
	(void)fclose(file);
	if (status == 0 && !symbols->all.count)
		return error_set(
			err,
			"%s hides its addresses; run as root, with kernel.kptr_restrict below 2",
			path);
	return status;
}

struct kernel_symbols *kernel_symbols_create(const char *path, struct error *err)
{
	struct kernel_symbols *symbols = allocate(1, sizeof(*symbols), err);

	if (!symbols || read_symbols(symbols, path, err) < 0) {
		kernel_symbols_destroy(symbols);
		return NULL;
	}
	qsort(symbols->all.items, symbols->all.count, sizeof(struct kernel_symbol),
	      compare_symbols);
	return symbols;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	free(symbols->all.items);
	buffer_deinit(&symbols->names);
	free(symbols);
}

bool kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
			 struct kernel_function *ret)
{
	const struct kernel_symbol *all = symbols->all.items;
	size_t next = 0, high = symbols->all.count;

	while (next < high) {
		size_t middle = next + (high - next) / 2;

		if (all[middle].start <= address)
			next = middle + 1;
		else
			high = middle;
	}
	if (!next || all[next - 1].name == NO_NAME)
		return false;

	const struct kernel_symbol *symbol = &all[next - 1];
	bool end_is_known = next < symbols->all.count && all[next].module == symbol->module &&
			    all[next].start - symbol->start <= MAX_FUNCTION_BYTES;

	/* A module has whole pages, so its last function owns at least the rest of one. */
	if (!end_is_known && address / PAGE_BYTES != symbol->start / PAGE_BYTES)
		return false;
	*ret = (struct kernel_function){
		.name = symbols->names.data + symbol->name,
		.module = symbol->module == NO_NAME ? NULL : symbols->names.data + symbol->module,
		.offset = address - symbol->start,
	};
	return true;
}
