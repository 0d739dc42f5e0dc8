/* PCI functions and their configuration space, through sysfs. */
#include "record/registers/pci.h"

#include <errno.h>
#include <inttypes.h>

#define STATUS_FILE "power/runtime_status"
#define COMMAND_MEMORY_ENABLED (UINT64_C(1) << 17) /* in the 32 bits from the device id on */
#define DEVICE_ID_OFFSET 2

static bool is_wanted(const struct register_spec *spec, const char *directory, const char *name)
{
	if (spec->address[0])
		return strcmp(name, spec->address) == 0;
	return register_attribute_is(directory, "vendor", spec->vendor) &&
	       register_attribute_is(directory, "device", spec->id);
}

int pci_find(const struct register_search *search, struct error *err)
{
	const struct register_spec *spec = search->spec;
	int found = register_search_directory(search, "sys/bus/pci/devices", is_wanted, err);

	if (found)
		return found < 0 ? -1 : 0;
	if (spec->address[0])
		return error_set(err, "there is no PCI device at %s; see lspci -D", spec->address);
	return error_set(err,
			 "there is no PCI device %04" PRIx32 ":%04" PRIx32
			 "; see lspci -nn, and add vendor=ID for one that is not Intel's",
			 spec->vendor, spec->id);
}

int pci_read_config(struct register_device *device, uint64_t offset, size_t size, uint64_t *ret,
		    struct error *err)
{
	if (register_device_read(device, "config", offset, size, ret, err) == 0)
		return 0;
	if (err->errnum == EACCES || err->errnum == EPERM)
		return error_remedy(err, "run with sudo");
	/* The kernel answers a lack of privilege with a short read. */
	if (!err->errnum)
		return error_remedy(err,
				    "beyond byte 64 it needs sudo or CAP_SYS_ADMIN, and beyond "
				    "byte 256 a PCI Express device");
	return -1;
}

/* A read that no device answers gives all ones, but so may a register. */
static int check_answered(struct register_probe *probe, struct error *err)
{
	uint64_t header;

	if (pci_read_config(probe->device, DEVICE_ID_OFFSET, 4, &header, err) < 0)
		return -1;
	if (header == UINT32_MAX)
		return error_set(err, "%s does not answer; see dmesg", probe->instance);
	if (probe->spec->kind == REGISTER_MMIO && !(header & COMMAND_MEMORY_ENABLED))
		return error_set(err,
				 "%s has its memory space turned off; load its driver, or write 1 "
				 "to %s/enable",
				 probe->instance, probe->device->directory);
	return 0;
}

enum read_status pci_read(struct register_probe *probe,
			  int (*fetch)(struct register_probe *probe, uint64_t *ret,
				       struct error *err),
			  uint64_t *ret, struct error *err)
{
	uint64_t ones = UINT64_MAX >> (64 - probe->spec->width_bits);

	if (!register_device_is_awake(probe->device, STATUS_FILE, err))
		return READ_ASLEEP;
	if (fetch(probe, ret, err) < 0)
		return READ_FAILED;
	/* It may have begun to suspend during the read. */
	if (!register_device_is_awake(probe->device, STATUS_FILE, err))
		return READ_ASLEEP;
	return (*ret & ones) == ones && check_answered(probe, err) < 0 ? READ_FAILED : READ_DONE;
}

static int fetch_config(struct register_probe *probe, uint64_t *ret, struct error *err)
{
	return pci_read_config(probe->device, probe->spec->offset, probe->spec->width_bits / 8, ret,
			       err);
}

static enum read_status pcicfg_read(struct register_probe *probe, uint64_t *ret, struct error *err)
{
	return pci_read(probe, fetch_config, ret, err);
}

const struct register_access pcicfg_access = { pci_find, pcicfg_read };
