/* Intel's Platform Monitoring Technology: 64-bit samples in /sys/class/intel_pmt/telemN/telem. */
#include <errno.h>
#include <inttypes.h>

#include "record/registers/access.h"

/* A region belongs to an auxiliary device, whose parent is the PCI function, such as a GPU. */
#define STATUS_FILE "device/../power/runtime_status"

static bool is_wanted(const struct register_spec *spec, const char *directory, const char *name)
{
	struct bytes rest = bytes_of(name);

	return bytes_consume(&rest, "telem") && register_attribute_is(directory, "guid", spec->id);
}

static int pmt_find(const struct register_search *search, struct error *err)
{
	int found = register_search_directory(search, "sys/class/intel_pmt", is_wanted, err);

	if (found)
		return found < 0 ? -1 : 0;
	return error_set(err,
			 "no telemetry region has the guid 0x%" PRIx32 "; load the module (sudo "
			 "modprobe pmt_telemetry), and see /sys/class/intel_pmt/telem*/guid",
			 search->spec->id);
}

static enum read_status pmt_read(struct register_probe *probe, uint64_t *ret, struct error *err)
{
	if (!register_device_is_awake(probe->device, STATUS_FILE, err))
		return READ_ASLEEP;
	if (register_device_read(probe->device, "telem", probe->spec->offset, 8, ret, err) == 0)
		return READ_DONE;
	if (err->errnum == EACCES || err->errnum == EPERM)
		error_add_remedy(err, "run with sudo");
	else if (!err->errnum)
		error_add_remedy(err, "the sample id lies beyond the region's size");
	return READ_FAILED;
}

const struct register_access pmt_access = { pmt_find, pmt_read };
