#include "record/unwind/elf_file.h"

#include <errno.h>
#include <sys/mman.h>

#include "format/base/file.h"

#define MAX_HEADERS 4096
#define MAX_NAMES_BYTES (1 << 20)
#define MAX_NOTES_BYTES 4096

/* libelf allocates for every section at once, and a sparse file can claim billions of them. */
static bool has_few_headers(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    header.wide.e_ident[EI_DATA] != ELFDATA2LSB)
		return false;

	bool wide = header.wide.e_ident[EI_CLASS] == ELFCLASS64;
	unsigned sections = wide ? header.wide.e_shnum : header.narrow.e_shnum;
	unsigned segments = wide ? header.wide.e_phnum : header.narrow.e_phnum;
	uint64_t table = wide ? header.wide.e_shoff : header.narrow.e_shoff;

	/* A table with a count of zero has its real count elsewhere. */
	return sections <= MAX_HEADERS && segments <= MAX_HEADERS && (sections || !table);
}

bool elf_file_init(struct elf_file *file, const struct unwind_library *library, int fd)
{
	*file = (struct elf_file){ .library = library };
	if (!has_few_headers(fd))
		return false;
	/* ELF_C_READ never maps, so a file that shrinks is a failed read and not SIGBUS. */
	file->elf = library->elf_begin(fd, ELF_C_READ, NULL);
	if (!file->elf || !library->gelf_getehdr(file->elf, &file->header)) {
		elf_file_deinit(file);
		return false;
	}

	struct elf_section names;
	size_t index;

	if (library->elf_getshdrstrndx(file->elf, &index) == 0 &&
	    elf_file_section_at(file, index, &names) && names.header.sh_size <= MAX_NAMES_BYTES)
		file->section_names = elf_file_read(file, &names);
	return true;
}

void elf_file_deinit(struct elf_file *file)
{
	if (file->elf)
		file->library->elf_end(take_pointer(&file->elf));
}

bool elf_file_section_at(const struct elf_file *file, size_t index, struct elf_section *ret)
{
	ret->scn = file->library->elf_getscn(file->elf, index);
	return ret->scn && file->library->gelf_getshdr(ret->scn, &ret->header);
}

bool elf_file_find(const struct elf_file *file, const char *name, struct elf_section *ret)
{
	struct bytes names = file->section_names;
	size_t size = strlen(name) + 1;

	for (size_t i = 1; elf_file_section_at(file, i, ret); i++) {
		size_t at = ret->header.sh_name;

		if (at < names.size && size <= names.size - at &&
		    memcmp(names.data + at, name, size) == 0)
			return ret->header.sh_type != SHT_NOBITS && ret->header.sh_size &&
			       ret->header.sh_size <= MAX_SECTION_BYTES;
	}
	return false;
}

struct bytes elf_file_read(const struct elf_file *file, const struct elf_section *section)
{
	const Elf_Data *data = NULL;

	if (section->header.sh_size <= MAX_SECTION_BYTES &&
	    !(section->header.sh_flags & SHF_COMPRESSED))
		data = file->library->elf_rawdata(section->scn, NULL);
	return data && data->d_buf ? (struct bytes){ data->d_buf, data->d_size }
				   : (struct bytes){ 0 };
}

static bool find_build_id(const struct elf_file *file, Elf_Data *notes, struct build_id *ret)
{
	GElf_Nhdr note;
	size_t name, value;

	for (size_t at = 0;
	     notes && (at = file->library->gelf_getnote(notes, at, &note, &name, &value));) {
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
		    memcmp((char *)notes->d_buf + name, "GNU", 4) == 0 &&
		    note.n_descsz <= sizeof(ret->data)) {
			ret->size = note.n_descsz;
			memcpy(ret->data, (char *)notes->d_buf + value, ret->size);
			return true;
		}
	}
	return false;
}

/* A debug file's segments need not match its contents, and a program may have no sections. */
struct build_id elf_file_build_id(const struct elf_file *file)
{
	const struct unwind_library *library = file->library;
	struct build_id id = { 0 };
	struct elf_section section;
	GElf_Phdr segment;

	for (size_t i = 1; elf_file_section_at(file, i, &section); i++) {
		if (section.header.sh_type == SHT_NOTE &&
		    section.header.sh_size <= MAX_NOTES_BYTES &&
		    find_build_id(file, library->elf_getdata(section.scn, NULL), &id))
			return id;
	}
	for (int i = 0; i < file->header.e_phnum; i++) {
		if (!library->gelf_getphdr(file->elf, i, &segment) || segment.p_type != PT_NOTE ||
		    segment.p_filesz > MAX_NOTES_BYTES)
			continue;

		Elf_Data *notes = library->elf_getdata_rawchunk(
			file->elf, (int64_t)segment.p_offset, segment.p_filesz,
			segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);

		if (find_build_id(file, notes, &id))
			break;
	}
	return id;
}

int elf_file_from_memory(struct bytes image, struct error *err)
{
	AUTO_CLOSE int fd = memfd_create("fenceline-elf", MFD_CLOEXEC);

	if (fd < 0 || file_write_fully(fd, image.data, image.size) < 0)
		return error_errno(err, errno, "cannot copy an ELF image");
	return take_fd(&fd);
}
