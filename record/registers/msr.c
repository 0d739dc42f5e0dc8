/* Model-specific registers, through /dev/cpu/N/msr. A package's is read on its first online CPU. */
#include <errno.h>
#include <inttypes.h>

#include "record/registers/access.h"
#include "record/system/cpus.h"

struct place {
	int cpu;
	int64_t socket;
};

static int compare_by_socket(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	if (a->socket != b->socket)
		return a->socket < b->socket ? -1 : 1;
	return a->cpu - b->cpu;
}

static int add_place(const struct register_search *search, struct place place, struct error *err)
{
	bool package = search->spec->kind == REGISTER_PACKAGE_MSR;
	AUTO_BUFFER struct buffer directory = { 0 };
	char instance[32];

	if (package && place.socket == UNKNOWN)
		return error_set(err, "sysfs does not give the socket of CPU %d; use thread_msr",
				 place.cpu);
	snprintf(instance, sizeof(instance), "%s%" PRId64, package ? "socket" : "cpu",
		 package ? place.socket : place.cpu);
	buffer_printf(&directory, "%s/dev/cpu/%d", search->sysroot, place.cpu);

	struct register_probe *probe =
		register_search_add(search, buffer_string(&directory), instance, err);

	if (!probe)
		return -1;
	probe->cpu = package ? UNKNOWN : place.cpu;
	probe->socket = place.socket;
	return buffer_check(&directory, err);
}

static int msr_find(const struct register_search *search, struct error *err)
{
	bool package = search->spec->kind == REGISTER_PACKAGE_MSR;
	cpu_list cpus = { 0 };
	int result = cpu_list_online(search->sysroot, &cpus, err);
	AUTO_FREE int *numbers = cpus.items;
	AUTO_FREE struct place *places =
		result < 0 ? NULL : allocate(cpus.count, sizeof(*places), err);

	if (!places)
		return -1;
	if (!cpus.count)
		return error_set(err, "sysfs lists no online CPU");
	for (size_t i = 0; i < cpus.count; i++)
		places[i] = (struct place){ numbers[i], cpu_socket(search->sysroot, numbers[i]) };
	if (package)
		qsort(places, cpus.count, sizeof(*places), compare_by_socket);
	for (size_t i = 0; i < cpus.count; i++) {
		bool covered = package && i && places[i].socket == places[i - 1].socket;

		if (!covered && add_place(search, places[i], err) < 0)
			return -1;
	}
	return 0;
}

static enum read_status msr_read(struct register_probe *probe, uint64_t *ret, struct error *err)
{
	if (register_device_read(probe->device, "msr", probe->spec->offset, 8, ret, err) == 0)
		return READ_DONE;
	if (err->errnum == ENOENT || err->errnum == ENXIO)
		error_add_remedy(err, "it needs an x86 CPU that is online, and the msr module "
				      "(sudo modprobe msr)");
	else if (err->errnum == EACCES || err->errnum == EPERM)
		error_add_remedy(err, "run with sudo, or with CAP_SYS_RAWIO and read access to the "
				      "file");
	else if (probe->device->fd >= 0)
		error_add_remedy(err, "check that this CPU has such an MSR");
	return READ_FAILED;
}

const struct register_access msr_access = { msr_find, msr_read };
