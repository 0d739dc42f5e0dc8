#include "record/unwind/module.h"

#include <sys/auxv.h>

#include "record/unwind/cfi.h"
#include "record/unwind/debug_file.h"
#include "record/unwind/module_rules.h"
#include "record/unwind/stubs.h"
#include "record/unwind/symbols.h"

#define MAX_SEGMENTS 16
/* glibc's loader has the longest code there, and makes its last call within this. */
#define ENTRY_BYTES 128

struct segment {
	uint64_t offset, size, address;
};

struct module {
	uint64_t serial;
	const struct machine *machine; /* NULL if we cannot unwind its code */
	uint64_t entry;
	struct build_id build_id;
	struct segment segments[MAX_SEGMENTS];
	size_t segment_count;
	struct symbols symbols;
	struct cfi eh_frame, debug_frame;
	struct stubs stubs;
};

static void read_segments(struct module *module, const struct elf_file *file)
{
	GElf_Phdr header;

	for (int i = 0; i < file->header.e_phnum && module->segment_count < MAX_SEGMENTS; i++) {
		if (file->library->gelf_getphdr(file->elf, i, &header) &&
		    header.p_type == PT_LOAD && (header.p_flags & PF_X))
			module->segments[module->segment_count++] =
				(struct segment){ header.p_offset, header.p_filesz,
						  header.p_vaddr };
	}
}

static void read_debug_file(struct module *module, const struct elf_file *stripped, int root_fd,
			    const char *path)
{
	AUTO_CLOSE int fd = debug_file_open(stripped, &module->build_id, root_fd, path);
	AUTO(elf_file_deinit) struct elf_file file = { 0 };

	if (fd < 0)
		fd = debug_file_open_embedded(stripped);
	if (fd < 0 || !elf_file_init(&file, stripped->library, fd))
		return;
	symbols_add(&module->symbols, &file, ".symtab");
	if (!module->debug_frame.table)
		cfi_init_debug_frame(&module->debug_frame, stripped->library, fd);
}

struct module *module_create(struct unwind_library *library, int fd, int root_fd, const char *path,
			     struct error *err)
{
	AUTO(elf_file_deinit) struct elf_file file = { 0 };

	if (!elf_file_init(&file, library, fd)) {
		error_set(err, "%s is not a sound ELF file", path ? path : "the image");
		return NULL;
	}

	struct module *module = allocate(1, sizeof(*module), err);

	if (!module)
		return NULL;
	module->serial = ++library->modules_created;
	module->machine = machine_of_file(file.header.e_machine);
	module->entry = file.header.e_entry;
	module->build_id = elf_file_build_id(&file);
	module->stubs = stubs_of_file(&file);
	read_segments(module, &file);
	cfi_init_eh_frame(&module->eh_frame, library, fd);
	cfi_init_debug_frame(&module->debug_frame, library, fd);
	if (!symbols_add(&module->symbols, &file, ".symtab"))
		read_debug_file(module, &file, root_fd, path);
	symbols_add(&module->symbols, &file, ".dynsym");
	symbols_sort(&module->symbols);
	return module;
}

struct module *module_create_from_memory(struct unwind_library *library, struct bytes image,
					 struct error *err)
{
	AUTO_CLOSE int fd = elf_file_from_memory(image, err);

	return fd < 0 ? NULL : module_create(library, fd, -1, NULL, err);
}

struct module *module_create_vdso(struct unwind_library *library, struct error *err)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!header) {
		error_set(err, "this kernel maps no vDSO");
		return NULL;
	}

	/* The image is a whole file, which ends with its section headers. */
	size_t size = (size_t)header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;

	return module_create_from_memory(library, (struct bytes){ (const char *)header, size },
					 err);
}

void module_destroy(struct module *module)
{
	if (!module)
		return;
	symbols_deinit(&module->symbols);
	cfi_deinit(&module->eh_frame);
	cfi_deinit(&module->debug_frame);
	free(module);
}

struct bytes module_build_id(const struct module *module)
{
	return (struct bytes){ module->build_id.data, module->build_id.size };
}

size_t module_memory_bytes(const struct module *module)
{
	return sizeof(*module) + module->symbols.names.size +
	       module->symbols.all.count * sizeof(struct symbol) + module->eh_frame.section_bytes +
	       module->debug_frame.section_bytes;
}

bool module_address(const struct module *module, uint64_t file_offset, uint64_t *ret)
{
	for (size_t i = 0; i < module->segment_count; i++) {
		const struct segment *segment = &module->segments[i];

		if (file_offset - segment->offset < segment->size) {
			*ret = file_offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

bool module_function(const struct module *module, uint64_t address, struct buffer *ret_name,
		     uint64_t *ret_start)
{
	const struct symbol *symbol = symbols_find(&module->symbols, address);

	if (!symbol)
		return false;
	function_name(bytes_of(symbols_name(&module->symbols, symbol)), ret_name);
	if (ret_start)
		*ret_start = symbol->start;
	return !ret_name->failed;
}

uint64_t module_serial(const struct module *module)
{
	return module->serial;
}

const struct machine *module_machine(const struct module *module)
{
	return module->machine;
}

void module_rule(const struct module *module, uint64_t address, struct rule *ret)
{
	cfi_rule(&module->eh_frame, module->machine, address, ret);
	if (ret->kind == RULE_NONE)
		cfi_rule(&module->debug_frame, module->machine, address, ret);
	if (ret->kind == RULE_NONE)
		stubs_rule(&module->stubs, module->machine, address, ret);
}

bool module_is_entry(const struct module *module, uint64_t address)
{
	return module->entry && address - module->entry < ENTRY_BYTES;
}

const char *module_symbol(const struct module *module, uint64_t address)
{
	const struct symbol *symbol = symbols_find(&module->symbols, address);

	return symbol ? symbols_name(&module->symbols, symbol) : NULL;
}
