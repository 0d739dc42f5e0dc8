#include "record/unwind/debug_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "format/base/cursor.h"
#include "format/base/file.h"
#include "record/unwind/open_below.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define MAX_CHECKSUMMED_BYTES (INT64_C(256) << 20)
#define MAX_EMBEDDED_BYTES ((size_t)32 << 20)
#define MAX_XZ_MEMORY_BYTES (UINT64_C(80) << 20)

struct wanted {
	const struct unwind_library *library;
	const struct build_id *id;
	struct bytes name; /* from .gnu_debuglink, as the checksum is */
	uint32_t checksum;
};

static bool has_checksum(const struct wanted *wanted, int fd)
{
	struct stat status;
	unsigned char block[16384];
	unsigned long checksum = 0;

	if (fstat(fd, &status) < 0 || status.st_size > MAX_CHECKSUMMED_BYTES)
		return false;
	for (ssize_t size, at = 0; at < status.st_size; at += size) {
		size = file_read_fully(fd, block, sizeof(block));
		if (size <= 0)
			return false;
		checksum = wanted->library->crc32(checksum, block, (unsigned)size);
	}
	return checksum == wanted->checksum;
}

/* Empties @path for the next try. */
static int try_path(const struct wanted *wanted, int root_fd, struct buffer *path)
{
	AUTO_CLOSE int fd = open_regular_below(root_fd, buffer_string(path));
	AUTO(elf_file_deinit) struct elf_file file = { 0 };
	struct elf_section symbols;

	path->size = 0;
	if (fd < 0 || !elf_file_init(&file, wanted->library, fd) ||
	    !elf_file_find(&file, ".symtab", &symbols))
		return -1;
	if (!wanted->id->size)
		return has_checksum(wanted, fd) ? take_fd(&fd) : -1;

	struct build_id id = elf_file_build_id(&file);

	if (id.size != wanted->id->size || memcmp(id.data, wanted->id->data, id.size) != 0)
		return -1;
	return take_fd(&fd);
}

static int search_root(const struct wanted *wanted, int root_fd, const char *file_path)
{
	static const struct {
		const char *before, *after;
	} places[] = { { "", "" }, { "", "/.debug" }, { DEBUG_DIRECTORY, "" } };
	const char *slash = file_path ? strrchr(file_path, '/') : NULL;
	AUTO_BUFFER struct buffer path = { 0 };
	int fd = -1;

	if (wanted->id->size) {
		buffer_printf(&path, DEBUG_DIRECTORY "/.build-id/");
		for (size_t i = 0; i < wanted->id->size; i++)
			buffer_printf(&path, "%02x%s", (uint8_t)wanted->id->data[i], i ? "" : "/");
		buffer_printf(&path, ".debug");
		fd = try_path(wanted, root_fd, &path);
	}
	for (size_t i = 0; fd < 0 && slash && wanted->name.size && i < ARRAY_SIZE(places); i++) {
		buffer_printf(&path, "%s%.*s%s/%.*s", places[i].before, (int)(slash - file_path),
			      file_path, places[i].after, BYTES_ARGS(wanted->name));
		fd = try_path(wanted, root_fd, &path);
	}
	return fd;
}

/* The section holds a file's name, padding, and a checksum in its last four bytes. */
static void read_link(const struct elf_file *file, struct wanted *wanted)
{
	struct elf_section section;

	if (!elf_file_find(file, ".gnu_debuglink", &section) ||
	    section.header.sh_size > NAME_MAX + 8)
		return;

	struct bytes link = elf_file_read(file, &section), name = bytes_unpad(link);

	if (name.size && name.size + 4 < link.size && !memchr(name.data, '/', name.size)) {
		wanted->name = name;
		wanted->checksum = (uint32_t)load_uint(link.data + link.size - 4, 4, false);
	}
}

int debug_file_open(const struct elf_file *file, const struct build_id *id, int root_fd,
		    const char *path)
{
	struct wanted wanted = { .library = file->library, .id = id };

	read_link(file, &wanted);

	int fd = root_fd >= 0 ? search_root(&wanted, root_fd, path) : -1;
	AUTO_CLOSE int own_root = fd < 0 ? open("/", O_PATH | O_CLOEXEC) : -1;

	return own_root >= 0 ? search_root(&wanted, own_root, path) : fd;
}

int debug_file_open_embedded(const struct elf_file *file)
{
	struct elf_section section;

	if (!file->library->lzma_stream_buffer_decode ||
	    !elf_file_find(file, ".gnu_debugdata", &section))
		return -1;

	struct bytes packed = elf_file_read(file, &section);
	/* Only the pages that are written take memory. */
	AUTO_FREE char *image = malloc(MAX_EMBEDDED_BYTES);
	uint64_t memory_limit = MAX_XZ_MEMORY_BYTES;
	size_t consumed = 0, size = 0;
	struct error ignored;

	if (!image || file->library->lzma_stream_buffer_decode(
			      &memory_limit, 0, NULL, (const uint8_t *)packed.data, &consumed,
			      packed.size, (uint8_t *)image, &size, MAX_EMBEDDED_BYTES) != LZMA_OK)
		return -1;
	return elf_file_from_memory((struct bytes){ image, size }, &ignored);
}
