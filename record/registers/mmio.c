/*
 * Memory-mapped registers: a read-only mapping of one page, from /dev/mem for a membar and from the
 * device's resourceN file for a BAR. The kernel takes a mapping away when a driver claims the range
 * or the device goes, and a load then raises SIGBUS, which is caught here.
 */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "format/base/file.h"
#include "format/base/units.h"
#include "record/registers/pci.h"

#define RESOURCE_IS_PORTS 0x100 /* IORESOURCE_IO */
#define MAX_RESOURCE_LIST_SIZE 4096

/* A signal handler has no other way to find the load that it interrupted. */
static _Thread_local sigjmp_buf *volatile load_in_progress;

static void on_bus_error(int signal_number)
{
	if (load_in_progress)
		siglongjmp(*load_in_progress, 1);
	signal(signal_number, SIG_DFL);
	raise(signal_number);
}

/* One aligned load. Many devices answer nothing narrower than 32 bits. */
static uint64_t load(const struct register_probe *probe)
{
	const char *page = probe->page;
	size_t offset = probe->page_offset;

	if (probe->spec->width_bits == 64)
		return le64toh(*(const volatile uint64_t *)(page + offset));
	return le32toh(*(const volatile uint32_t *)(page + offset - offset % 4)) >> offset % 4 * 8;
}

static int load_guarded(const struct register_probe *probe, uint64_t *ret, struct error *err)
{
	sigjmp_buf escape;
	sigset_t bus;

	sigemptyset(&bus);
	sigaddset(&bus, SIGBUS);
	if (sigsetjmp(escape, true)) {
		load_in_progress = NULL;
		return error_set(err,
				 "the mapping of %s gave a bus error; the device is gone, or a "
				 "driver has claimed the range (boot with iomem=relaxed)",
				 probe->instance);
	}
	load_in_progress = &escape;
	/* A fault whose signal is blocked ends the process. */
	pthread_sigmask(SIG_UNBLOCK, &bus, NULL);
	*ret = load(probe);
	pthread_sigmask(SIG_BLOCK, &bus, NULL);
	load_in_progress = NULL;
	return 0;
}

static int map_page(struct register_probe *probe, const char *path, uint64_t position,
		    struct error *err)
{
	size_t page_size = (size_t)getpagesize();
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_SYNC | O_CLOEXEC); /* O_SYNC: uncached */
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0) {
		error_errno(err, errno, "cannot open %s", path);
		if (err->errnum == ENOENT)
			return error_remedy(err, probe->spec->bar < 0
							 ? "without CONFIG_DEVMEM, use bar=N"
							 : "lspci -v lists the device's BARs");
		return error_remedy(err, "it needs sudo or CAP_SYS_RAWIO, and a kernel that is not "
					 "in lockdown (as under Secure Boot)");
	}

	/* resourceN is as long as its BAR, and /dev/mem has no length. */
	uint64_t end = (probe->spec->bar < 0 ? position : probe->spec->offset) +
		       probe->spec->width_bits / 8;

	if (S_ISREG(status.st_mode) && end > (uint64_t)status.st_size)
		return error_set(err,
				 "the register lies beyond the 0x%" PRIx64
				 " bytes of %s; check config1",
				 (uint64_t)status.st_size, path);
	probe->page_offset = (size_t)(position % page_size);

	void *page = mmap(NULL, page_size, PROT_READ, MAP_SHARED, fd,
			  (off_t)(position - probe->page_offset));

	if (page == MAP_FAILED) {
		error_errno(err, errno, "cannot map 0x%" PRIx64 " of %s", position, path);
		return error_remedy(err, "a range that a driver holds needs iomem=relaxed on the "
					 "kernel's command line, and lockdown (as under Secure "
					 "Boot) forbids all mappings");
	}
	probe->page = page;
	return 0;
}

static int map_membar(struct register_probe *probe, struct error *err)
{
	AUTO_BUFFER struct buffer path = { 0 };
	uint64_t base = 0, word;

	for (size_t i = 0; i < 2; i++) {
		struct membar_piece piece = register_membar_piece(probe->spec, i);

		if (!piece.bit_count)
			continue;
		if (pci_read_config(probe->device, piece.offset, 4, &word, err) < 0)
			return -1;
		base |= membar_piece_value(piece, (uint32_t)word);
	}
	if (!base || base % (probe->spec->width_bits / 8))
		return error_set(err,
				 "the membar of %s is 0x%" PRIx64
				 ", which cannot be a base; check config3 and config4",
				 probe->instance, base);
	buffer_printf(&path, "%s/dev/mem", probe->sysroot);
	return map_page(probe, buffer_string(&path), base + probe->spec->offset, err);
}

static int map_bar(struct register_probe *probe, struct error *err)
{
	AUTO_BUFFER struct buffer path = { 0 };
	AUTO_BUFFER struct buffer list = { 0 };
	struct bytes lines = { 0 }, line = { 0 };
	uint64_t start = 0, flags = 0;
	struct error ignored;

	/* A line for each BAR: start, end and flags. */
	buffer_printf(&path, "%s/resource", probe->device->directory);
	if (file_load(AT_FDCWD, buffer_string(&path), MAX_RESOURCE_LIST_SIZE, &list, &ignored) == 0)
		lines = buffer_bytes(&list);
	for (int bar = 0; bar <= probe->spec->bar; bar++)
		line = bytes_split(&lines, '\n');
	units_parse_u64(bytes_split(&line, ' '), &start);
	bytes_split(&line, ' ');
	if (units_parse_u64(line, &flags) && flags & RESOURCE_IS_PORTS)
		return error_set(err, "BAR %d of %s holds I/O ports, not memory; see lspci -v",
				 probe->spec->bar, probe->instance);

	/* The mapping starts with the page that holds the BAR, which may be smaller than a page. */
	buffer_printf(&path, "%d", probe->spec->bar);
	return map_page(probe, buffer_string(&path),
			start % (uint64_t)getpagesize() + probe->spec->offset, err);
}

static int fetch_mapped(struct register_probe *probe, uint64_t *ret, struct error *err)
{
	if (!probe->page && (probe->spec->bar < 0 ? map_membar : map_bar)(probe, err) < 0)
		return -1;
	return load_guarded(probe, ret, err);
}

static int mmio_find(const struct register_search *search, struct error *err)
{
	/* It stays in place, since a stuck load may end at any time. */
	if (sigaction(SIGBUS, &(struct sigaction){ .sa_handler = on_bus_error }, NULL) < 0)
		return error_errno(err, errno, "cannot catch SIGBUS");
	return pci_find(search, err);
}

static enum read_status mmio_read(struct register_probe *probe, uint64_t *ret, struct error *err)
{
	return pci_read(probe, fetch_mapped, ret, err);
}

const struct register_access mmio_access = { mmio_find, mmio_read };
