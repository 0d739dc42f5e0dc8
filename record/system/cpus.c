/* Reads sysfs's lists of CPUs, and their topology. */
#include "record/system/cpus.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "format/base/file.h"
#include "format/base/units.h"
#include "record/system/machine.h"

#define MAX_CPUS 65536
#define MAX_FILE_SIZE 65536
#define ONLINE_PATH "%s/sys/devices/system/cpu/online"

int cpu_list_parse(struct bytes text, cpu_list *ret, struct error *err)
{
	for (struct bytes rest = bytes_trim(text); rest.size;) {
		uint64_t first, last;

		if (!units_parse_range(bytes_split(&rest, ','), MAX_CPUS - 1, &first, &last))
			return error_set(err, "'%.*s' is not a list of CPUs", BYTES_ARGS(text));
		for (uint64_t cpu = first; cpu <= last; cpu++) {
			int *item = ARRAY_PUSH(ret, err);

			if (!item)
				return -1;
			*item = (int)cpu;
		}
	}
	return 0;
}

int cpu_list_online(const char *sysroot, cpu_list *ret, struct error *err)
{
	AUTO_BUFFER struct buffer path = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };

	buffer_printf(&path, ONLINE_PATH, sysroot);
	if (file_load(AT_FDCWD, buffer_string(&path), MAX_FILE_SIZE, &text, err) < 0)
		return -1;
	return cpu_list_parse(buffer_bytes(&text), ret, err);
}

int cpu_list_open_online(const char *sysroot, struct error *err)
{
	AUTO_BUFFER struct buffer path = { 0 };

	buffer_printf(&path, ONLINE_PATH, sysroot);

	int fd = open(buffer_string(&path), O_RDONLY | O_CLOEXEC);

	return fd < 0 ? error_errno(err, errno, "cannot open " ONLINE_PATH, sysroot) : fd;
}

bool cpu_list_reread(int fd, cpu_list *list)
{
	char text[MAX_FILE_SIZE];
	ssize_t size = pread(fd, text, sizeof(text), 0);
	struct error ignored;

	list->count = 0;
	return size > 0 &&
	       cpu_list_parse((struct bytes){ text, (size_t)size }, list, &ignored) == 0;
}

bool cpu_list_has(const cpu_list *list, int cpu)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i] == cpu)
			return true;
	return false;
}

int64_t cpu_socket(const char *sysroot, int cpu)
{
	struct file_head head;
	char name[96];
	uint64_t id;

	snprintf(name, sizeof(name), "sys/devices/system/cpu/cpu%d/topology/physical_package_id",
		 cpu);
	if (!units_parse_u64(machine_read(sysroot, name, &head), &id) || id > INT32_MAX)
		return UNKNOWN;
	return (int64_t)id;
}
