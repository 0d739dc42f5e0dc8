#include "record/unwind/jit_symbols.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "record/unwind/names.h"
#include "record/unwind/open_below.h"

#define PAGE_SHIFT 12
#define MAX_FUNCTION_BYTES (16 << 20)
#define MAX_MEMORY_BYTES ((size_t)32 << 20)
#define MAX_FILE_BYTES (UINT64_C(64) << 20)

/* A function has one of these for each page that it touches. */
struct jit_function {
	struct jit_function *older;
	uint64_t start, size;
	char name[];
};

void jit_symbols_deinit(struct jit_symbols *symbols)
{
	struct jit_function *function;

	map_for_each(&symbols->pages, function) {
		while (function) {
			struct jit_function *older = function->older;

			free(function);
			function = older;
		}
	}
	map_deinit(&symbols->pages);
	*symbols = (struct jit_symbols){ 0 };
}

int jit_symbols_open(int root_fd, pid_t pid, uid_t owner)
{
	char path[32];
	struct stat status, entry;

	(void)snprintf(path, sizeof(path), "/tmp/perf-%d.map", (int)pid);

	AUTO_CLOSE int fd = open_regular_below(root_fd, path);

	/* Anyone may plant a link in /tmp, to a file that has the right owner. */
	if (fd < 0 || fstat(fd, &status) < 0 || (status.st_uid != owner && status.st_uid != 0) ||
	    fstatat(root_fd, path + 1, &entry, AT_SYMLINK_NOFOLLOW) < 0 ||
	    entry.st_dev != status.st_dev || entry.st_ino != status.st_ino)
		return -1;
	return take_fd(&fd);
}

static bool parse_hex(struct bytes text, uint64_t *ret)
{
	char digits[20], *end;

	if (!text.size || text.size >= sizeof(digits))
		return false;
	memcpy(digits, text.data, text.size);
	digits[text.size] = '\0';
	*ret = strtoull(digits, &end, 16);
	return end == digits + text.size;
}

static void add_line(struct jit_symbols *symbols, struct bytes line)
{
	uint64_t start, size;
	struct error ignored;

	if (!parse_hex(bytes_split(&line, ' '), &start) ||
	    !parse_hex(bytes_split(&line, ' '), &size) || !size || size > MAX_FUNCTION_BYTES)
		return;

	struct bytes name = bytes_trim(bytes_unpad(line));

	name.size = MIN(name.size, FUNCTION_NAME_MAX);
	for (uint64_t page = start >> PAGE_SHIFT;
	     name.size && page <= (start + size - 1) >> PAGE_SHIFT; page++) {
		size_t bytes = sizeof(struct jit_function) + name.size + 1;
		struct jit_function *function =
			symbols->memory_bytes < MAX_MEMORY_BYTES ? calloc(1, bytes) : NULL;

		if (!function)
			return;
		*function = (struct jit_function){ map_get(&symbols->pages, page), start, size };
		memcpy(function->name, name.data, name.size);
		if (map_put(&symbols->pages, page, function, &ignored) < 0) {
			free(function);
			return;
		}
		symbols->memory_bytes += bytes + 2 * sizeof(struct map_slot);
	}
}

/* Once lines go unread, any name may have been replaced by one of them. */
static bool is_full(const struct jit_symbols *symbols)
{
	return symbols->read_bytes >= MAX_FILE_BYTES || symbols->memory_bytes >= MAX_MEMORY_BYTES;
}

void jit_symbols_update(struct jit_symbols *symbols, int fd)
{
	char block[16384];

	while (!is_full(symbols)) {
		ssize_t size = pread(fd, block, sizeof(block), (off_t)symbols->read_bytes);
		const char *last = size > 0 ? memrchr(block, '\n', (size_t)size) : NULL;

		/* A line without an end is still being written, unless it fills the block. */
		if (!last && size < (ssize_t)sizeof(block))
			return;

		struct bytes lines = { block, last ? (size_t)(last + 1 - block) : sizeof(block) };

		symbols->read_bytes += lines.size;
		while (lines.size)
			add_line(symbols, bytes_split(&lines, '\n'));
	}
}

const char *jit_symbols_find(const struct jit_symbols *symbols, uint64_t address,
			     uint64_t *ret_start)
{
	const struct jit_function *function =
		is_full(symbols) ? NULL : map_get(&symbols->pages, address >> PAGE_SHIFT);

	while (function && address - function->start >= function->size)
		function = function->older;
	if (function && ret_start)
		*ret_start = function->start;
	return function ? function->name : NULL;
}
